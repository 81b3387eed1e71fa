"""One recording of a folder: skipped if it is up to date, and otherwise done, but never over the user's work."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from rtsep.audio.reading import open_file
from rtsep.audio.staging import OutputExistsError, stamp
from rtsep.errors import InputError
from rtsep.jobs.records import Fingerprint, Record, chosen, places_of, recorded_outputs
from rtsep.jobs.separate import Job, separate_file

NO_OPTIONS = "inputs", "output", "force", "threads", "split"  # a job's fields that do not change what its outputs hold
NO_RECORD = "its outputs were kept, though there is no record of how they were made"


def _digests(files: dict[str, Fingerprint]) -> dict[str, str]:
    return {name: file.sha256 for name, file in files.items()}


def _skipped(job: Job, outputs: list[Path]) -> dict[str, Any]:
    return {"status": "skipped", "inputs": list(job.inputs), "outputs": outputs}


def _look_done(job: Job, folder: Path, outputs: list[Path]) -> bool:
    """Whether files that no record speaks for can be this job's outputs: all are there, and as long as its input."""
    if not all(path.is_file() for path in outputs) or recorded_outputs(folder) & {path.name for path in outputs}:
        return False
    with suppress(InputError):
        return len({round(open_file(path).seconds, 3) for path in (job.inputs[0], *outputs)}) == 1
    return False


def bring_up_to_date(job: Job) -> dict[str, Any]:
    """Returns the job's result, whose status is "done" or "skipped"."""
    first = job.inputs[0]
    folder = job.output or first.parent
    earlier = Record.load(folder, first.name)
    before = earlier or Record([], {}, {}, {})
    inputs = {path.name: Fingerprint.of(path, before.inputs.get(path.name)) for path in job.inputs}
    there = {
        name: Fingerprint.of(folder / name, old) for name, old in before.outputs.items() if (folder / name).is_file()
    }
    untouched = {name: file for name, file in there.items() if file.sha256 == before.outputs[name].sha256}
    record = Record(places_of(first, folder), chosen(job, NO_OPTIONS), inputs, before.outputs | untouched)

    if earlier and job.force is False:
        same_input = _digests(inputs) == _digests(earlier.inputs)
        if same_input and record.options == earlier.options and len(there) == len(earlier.outputs):
            if record != earlier:  # a copy has new stamps
                with suppress(InputError):
                    record.save(folder, first.name)
            return _skipped(job, [folder / name for name in there])
        if edited := [name for name in there if name not in untouched]:
            raise InputError(
                f"{first} is due to be separated again, but {folder / edited[0]} has been edited; "
                "move that away, or add --force to replace it"
            )
        if there and not same_input and not set(record.places) & set(earlier.places):
            raise InputError(
                f"the outputs of {first} would replace those of another recording of that name, in {folder}; "
                "name another output, or add --force to replace them"
            )

    replaceable = {folder / name: file.stamp for name, file in untouched.items()}
    try:
        result = separate_file(replace(job, force=job.force or replaceable))
    except OutputExistsError as error:
        if not earlier and _look_done(job, folder, error.outputs):
            return {**_skipped(job, error.outputs), "warning": NO_RECORD}
        raise
    replace(record, outputs={path.name: Fingerprint.of(path) for path in result["outputs"]}).save(folder, first.name)
    for path in replaceable.keys() - set(result["outputs"]):  # of a talker who is no longer in the input, say
        if path.exists() and stamp(path) == replaceable[path]:
            path.unlink()
    return {"status": "done", **result}
