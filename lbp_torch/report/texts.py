"""What the report says in plain words, beyond each detector's own."""

from lbp_torch.core.results import Provenance
from lbp_torch.core.version import __version__
from lbp_torch.detectors.spec import DetectorSpec

GROUPS = {
    "suspect": "Suspect",
    "inconclusive": "Inconclusive",
    "not_examined": "Not examined",
    "no_evidence": "No evidence",
    "not_applicable": "Does not apply",
}
MEANINGS = {
    "suspect": "Something was found that a person should examine. It is not proof of tampering.",
    "inconclusive": "Nothing was found, but the evidence could not be had in full.",
    "not_examined": "The file could not be analysed, so nothing is known about it.",
    "no_evidence": "Nothing was found. Many edits leave no trace, so this does not clear the file.",
}


def error_rates(spec: DetectorSpec, provenance: Provenance) -> str:
    settings = provenance["settings"]
    if settings["model"] is not None and spec.name in provenance["models"]:
        return (
            "The scan was given its own model, to which the published error rates do not apply. "
            "They must be measured with lbp-torch evaluate."
        )
    rates = spec.error_rates.get(spec.method_in(settings)) or next(iter(spec.error_rates.values()))
    text = f"Of untouched files, it called suspect {rates.false_alarms}. It found {rates.found}."
    sentences = [text, rates.caveat]
    if (sensitivity := settings["sensitivity"]) != "normal":
        sentences.append(f"These figures are for normal sensitivity; this scan used {sensitivity}.")
    if provenance["version"] != __version__:
        sentences.append(
            f"They are for version {__version__}; this scan used {provenance['version']}."
        )
    return " ".join(filter(None, sentences))
