"""One recording of a folder: skipped if it is up to date, and otherwise done, but never over the user's work."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from rtsep.audio.reading import open_file
from rtsep.audio.staging import OutputExistsError, stamp
from rtsep.errors import InputError
from rtsep.jobs.job import Job
from rtsep.jobs.records import Fingerprint, Record, chosen, normal, places_of, recorded_outputs, seen_from
from rtsep.jobs.separate import separate_file

# A job's fields that do not change what its tracks hold, or that are recorded as files.
NO_OPTIONS = "inputs", "output", "force", "threads", "split", "take", "reference", "report", "labels", "mix", "clips"
NO_RECORD = "its outputs were kept, though there is no record of how they were made"


def _digests(files: dict[str, Fingerprint]) -> dict[str, str]:
    return {name: file.sha256 for name, file in files.items()}


def _skipped(job: Job, outputs: list[Path]) -> dict[str, Any]:
    return {"status": "skipped", "inputs": list(job.inputs), "outputs": outputs}


def _look_done(job: Job, folder: Path, outputs: list[Path]) -> bool:
    """Whether files that no record speaks for can be this job's outputs: all are there, and as long as its input."""
    if not all(path.is_file() for path in outputs) or recorded_outputs(folder) & set(map(normal, outputs)):
        return False
    with suppress(InputError):
        return len({round(open_file(path).seconds, 3) for path in (job.inputs[0], *outputs)}) == 1
    return False


def _fingerprints(folder: Path, paths: Iterable[Path]) -> dict[str, Fingerprint]:
    return {seen_from(folder, path): Fingerprint.of(path) for path in paths}


def bring_up_to_date(job: Job) -> dict[str, Any]:
    """Returns the job's result, whose status is "done" or "skipped". Extras that are no longer asked for are left."""
    first = job.inputs[0]
    folder = job.output or first.parent
    earlier = Record.load(folder, first.name)
    before = earlier or Record([], {}, {}, {}, {}, [])
    heard = [*job.inputs, *filter(None, [job.reference])]
    inputs = {path.name: Fingerprint.of(path, before.inputs.get(path.name)) for path in heard}

    clips = job.clip_files.existing() if job.clip_files else []
    places = {name: folder / name for name in before.outputs}
    places |= {seen_from(folder, path): path for path in (*job.extras, *clips)}
    old = before.extras | before.outputs
    there = {name: Fingerprint.of(at, old[name]) for name, at in places.items() if name in old and at.is_file()}
    untouched = {name: file for name, file in there.items() if file.sha256 == old[name].sha256}
    outputs, extras = (
        {n: untouched.get(n, file) for n, file in files.items()} for files in (before.outputs, before.extras)
    )
    record = Record(places_of(first, folder), chosen(job, NO_OPTIONS), inputs, outputs, extras, before.outdated)

    if earlier and job.force is False:
        same_input = _digests(inputs) == _digests(earlier.inputs)
        due = {*places, *(name for name in extras if job.clips and normal(folder / name).parent == normal(job.clips))}
        if same_input and record.options == earlier.options and due == there.keys() - set(earlier.outdated):
            if record != earlier:  # a copy has new stamps
                with suppress(InputError):
                    record.save(folder, first.name)
            return _skipped(job, [folder / name for name in outputs])
        if edited := [name for name in there if name not in untouched]:
            raise InputError(
                f"{job.title} is due to be separated again, but {places[edited[0]]} has been edited; "
                "move that away, or add --force to replace it"
            )
        if there and not same_input and not set(record.places) & set(earlier.places):
            raise InputError(
                f"the outputs of {job.title} would replace those of another recording of that name, in {folder}; "
                "name another output, or add --force to replace them"
            )

    replaceable = {places[name]: file.stamp for name, file in untouched.items()}
    try:
        result = separate_file(replace(job, force=job.force or replaceable))
    except OutputExistsError as error:
        if not earlier and not job.extras and _look_done(job, folder, error.outputs):
            return {**_skipped(job, error.outputs), "warning": NO_RECORD}
        raise
    made = [*job.extras, *result.get("clips", ())]
    for path in replaceable.keys() - {*result["outputs"], *made}:  # of a talker who is no longer in the input, say
        if path.exists() and stamp(path) == replaceable[path]:
            path.unlink()
    left = {name: file for name, file in extras.items() if name not in places and (folder / name).is_file()}
    outputs, extras = _fingerprints(folder, result["outputs"]), _fingerprints(folder, made)
    record = replace(record, outputs=outputs, extras=left | extras, outdated=sorted(left.keys() - extras.keys()))
    record.save(folder, first.name)
    return {"status": "done", **result}
