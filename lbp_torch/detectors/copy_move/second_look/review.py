"""The second look at one stream: refute the runs that scenery explains, and follow up the hints."""

from dataclasses import replace
from weakref import WeakKeyDictionary

from lbp_torch.detectors.copy_move.decision import Repeats
from lbp_torch.detectors.copy_move.leads import Lead, Step
from lbp_torch.detectors.copy_move.runs import Run
from lbp_torch.detectors.copy_move.second_look.confirmation import confirm
from lbp_torch.detectors.copy_move.second_look.footage import footage_of
from lbp_torch.detectors.copy_move.second_look.pastes import examine_step
from lbp_torch.detectors.copy_move.second_look.scenery import is_scenery
from lbp_torch.detectors.protocol import SecondLook

_MAX_DOUBTED_RUNS = 24
# Leads, and as many steps: a few for any file, and more for a long one.
_MIN_HINTS, _MAX_HINTS, _FRAMES_PER_HINT = 2, 12, 1500

_reviewed: WeakKeyDictionary[Repeats, Repeats] = WeakKeyDictionary()


def review(repeats: Repeats, look: SecondLook) -> Repeats:
    """`clone` and `timeline` both ask, and the frames are read for the first only."""
    if repeats not in _reviewed:
        _reviewed[repeats] = _follow_hints(_refute(repeats, look), look)
    return _reviewed[repeats]


def _refute(repeats: Repeats, look: SecondLook) -> Repeats:
    doubted = [
        run for run in repeats.runs if run.strength > repeats.min_strength and run.is_seamless
    ]
    doubted.sort(key=lambda run: -run.strength)
    refuted = [
        run
        for run in doubted[:_MAX_DOUBTED_RUNS]
        if is_scenery(footage_of(repeats, look, run.geometry), run)
    ]
    if refuted:  # a camera that has made some has made the weaker ones too
        refuted += doubted[_MAX_DOUBTED_RUNS:]
    runs = tuple(run for run in repeats.runs if not any(run is other for other in refuted))
    return replace(repeats, runs=runs, cycles=(*repeats.cycles, *refuted))


def _follow_hints(repeats: Repeats, look: SecondLook) -> Repeats:
    count = min(_MIN_HINTS + repeats.frame_count // _FRAMES_PER_HINT, _MAX_HINTS)
    leads = list(repeats.leads[:count])
    for step in [step for step in repeats.steps if not _is_habitual(step, repeats)][:count]:
        if not any(run.ends_near(step.frame) for run in repeats.copies):
            for found in examine_step(footage_of(repeats, look, step.geometry), step):
                if isinstance(found, Lead):
                    leads.append(found)
                else:
                    repeats = _with_run(repeats, found)
    for lead in leads:
        sweeps = (cycle for cycle in repeats.cycles if cycle.camera_pans)
        if not any(_explains(run, lead) for run in (*repeats.copies, *sweeps)):
            footage = footage_of(repeats, look, lead.geometry)
            if run := confirm(footage, lead, repeats.min_strength):
                repeats = _with_run(repeats, run)
    return repeats


def _explains(run: Run, lead: Lead) -> bool:
    overlaps = run.opening.first <= lead.last and lead.first <= run.closing.last
    return overlaps and (run.whole_picture or run.offset.resembles(lead.offset))


def _is_habitual(step: Step, repeats: Repeats) -> bool:
    """A paste has two ends. A lamp or a clock's digit changes again and again."""
    return sum(step.shares_place(other) for other in repeats.steps) > 2


def _with_run(repeats: Repeats, run: Run) -> Repeats:
    """Add a run, unless something in its place is known to repeat by itself."""
    # For want of finer evidence, the survey takes a reversal beside its source for a swing.
    is_reversal = run.offset.backwards and run.strength > repeats.min_strength
    cycles = tuple(
        c for c in repeats.cycles if not (is_reversal and c.offset.resembles(run.offset))
    )
    machines = (
        cycle.shares_place(run) or (not run.whole_picture and run.shares_place(cycle))
        for cycle in cycles
        if not run.offset.moved
    )
    if run.is_mechanical or any(machines):
        return repeats
    return replace(repeats, runs=(*repeats.runs, run), cycles=cycles)
