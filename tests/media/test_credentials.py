import datetime
import io
import socket

import c2pa
import pytest
from clips import texture
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from PIL import Image

import lbp_torch
from lbp_torch.media.credentials import read_credentials

CAPTURE = "http://cv.iptc.org/newscodes/digitalsourcetype/digitalCapture"


def certificate(name, key, issuer_key):
    names = [x509.Name.from_rfc4514_string(f"CN={own},O=Test") for own in (name, "Root")]
    now, is_root = datetime.datetime.now(datetime.UTC), key is issuer_key
    builder = x509.CertificateBuilder(
        *(names[1], names[0], key.public_key(), x509.random_serial_number()),
        *(now - datetime.timedelta(1), now + datetime.timedelta(1)),
    )
    for extension in (
        x509.BasicConstraints(is_root, None),
        x509.KeyUsage(True, False, False, False, False, is_root, False, False, False),
        x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.EMAIL_PROTECTION]),
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()),
    ):
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(issuer_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def signed(path, remote=None):
    root, own = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    signer = c2pa.Signer.from_callback(
        lambda data: own.sign(data, ec.ECDSA(hashes.SHA256())),
        c2pa.C2paSigningAlg.ES256,
        certificate("Camera", own, root).decode(),
    )
    actions = {"actions": [{"action": "c2pa.created", "digitalSourceType": CAPTURE}]}
    manifest = {
        "claim_generator_info": [{"name": "Test camera"}],
        "assertions": [{"label": "c2pa.actions", "data": actions}],
    }
    Image.fromarray(texture(96, 128).astype("u1")).save(plain := io.BytesIO(), "JPEG")
    plain.seek(0)
    with c2pa.Builder(manifest) as builder, path.open("w+b") as file:
        if remote:
            builder.set_remote_url(remote)
            builder.set_no_embed()
        builder.sign(signer, "image/jpeg", plain, file)
    return path


def test_credentials_are_shown_and_a_changed_picture_breaks_them(tmp_path):
    said = lbp_torch.analyze(signed(tmp_path / "a.JPG"), device="cpu").facts["content_credentials"]
    assert (said["state"], said["made_by"]) == ("Valid", ["Test camera"])
    assert said["actions"] == [f"c2pa.created {CAPTURE}"] and "Camera" in said["signer"]
    data = bytearray((tmp_path / "a.JPG").read_bytes())
    data[-100] ^= 1
    (tmp_path / "changed.bin").write_bytes(data)
    said = read_credentials(tmp_path / "changed.bin")
    assert said["state"] == "Invalid" and any("dataHash.mismatch" in own for own in said["faults"])


def test_a_file_with_none_has_no_entry(plain_video):
    assert read_credentials(plain_video) is None


def test_a_manifest_that_is_kept_elsewhere_is_not_fetched(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        path = signed(tmp_path / "a.jpg", f"http://127.0.0.1:{listener.getsockname()[1]}/m.c2pa")
        assert "not fetched" in read_credentials(path)["state"]
        with pytest.raises(BlockingIOError):
            listener.accept()
