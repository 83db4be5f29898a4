"""C2PA Content Credentials, as the official library reads them. It is an extra."""

import importlib.util
import json
from pathlib import Path
from typing import Any

# A file must not be able to make a scan call anyone.
_OFFLINE = {"verify": {"remote_manifest_fetch": False, "ocsp_fetch": False}}
_MAX_ITEMS, _MAX_CHARACTERS = 20, 300


def read_credentials(path: Path) -> dict[str, Any] | None:
    """Return None if the file has none, or if the library is not installed."""
    if importlib.util.find_spec("c2pa") is None:
        return None
    import c2pa

    said: dict[str, Any] = {"library": f"c2pa {c2pa.sdk_version()}"}
    try:
        with path.open("rb") as file, c2pa.Context.from_dict(_OFFLINE) as context:
            reader = c2pa.Reader.try_create(path.suffix[1:].lower(), file, context=context)
            if reader is None:
                return None
            with reader:
                store = json.loads(reader.json())
    except c2pa.C2paError as error:
        # It fails on many files that it cannot parse, whether or not they hold any.
        if isinstance(error, c2pa.C2paError.RemoteManifest) or "remote" in str(error).lower():
            return said | {"state": "Kept elsewhere, and not fetched"}
        with path.open("rb") as file:
            has_some = b"c2pa" in file.read(1 << 16)
        return said | {"state": "Unreadable", "faults": _texts([error])} if has_some else None
    manifest = store.get("manifests", {}).get(store.get("active_manifest"), {})
    signature = manifest.get("signature_info", {})
    lists = (a.get("data") for a in manifest.get("assertions", []) if "c2pa.actions" in a["label"])
    actions = [own for data in lists if isinstance(data, dict) for own in data.get("actions", [])]
    return said | {
        "state": store.get("validation_state", "Not validated"),
        "signer": _texts(filter(None, map(signature.get, ("common_name", "issuer", "time")))),
        "made_by": _texts(own.get("name") for own in manifest.get("claim_generator_info", [])),
        "actions": _texts(
            " ".join(filter(None, map(own.get, ("action", "digitalSourceType")))) for own in actions
        ),
        "faults": _texts(
            f"{own.get('code')}: {own.get('explanation')}"
            for own in store.get("validation_status", [])
        ),
    }


def _texts(values: Any) -> list[str]:
    return [str(value)[:_MAX_CHARACTERS] for value in values][:_MAX_ITEMS]
