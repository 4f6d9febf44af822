"""Takes files through a model, decoding and saving some while it works on another."""

import logging
import sys
from collections.abc import Collection

from tqdm import tqdm

from derain_jax import machine
from derain_jax.errors import UserError, needs_extra
from derain_jax.inference.chain import Chain
from derain_jax.inference.jobs import Job, Plan
from derain_jax.io.files import is_video
from derain_jax.io.images import read_photo
from derain_jax.threads import ordered_map

# Each holds a whole photo and its result.
_MAX_FILES_AT_ONCE = 4

_log = logging.getLogger(__name__)


def run_jobs(model: Chain, plan: Plan, also: Collection[str]) -> int:
    """Reports each file that fails, does the rest, and returns the number of failures."""

    photos = [job for job in plan.jobs if not is_video(job.source)]
    videos = [job for job in plan.jobs if is_video(job.source)]
    threads = min(machine.cores() + 1, _MAX_FILES_AT_ONCE)
    callers = min(threads, machine.cores())

    def attempt(job: Job) -> Exception | None:
        try:
            if is_video(job.source):
                _restore_video(model.shared_by(callers), job, also, threads)
            else:
                _restore_photo(model.shared_by(min(callers, len(photos))), job, plan, also)
        except (UserError, OSError) as error:
            return error
        return None

    failures = 0
    with tqdm(total=len(plan.jobs), unit="file", disable=None, leave=False) as progress:
        # Video stays in the main thread, where Ctrl-C can stop it.
        for outcomes in (ordered_map(attempt, photos, threads), map(attempt, videos)):
            for error in outcomes:
                progress.update()
                if error:
                    failures += 1
                    progress.write(f"error: {error}", sys.stderr)
    if len(plan.jobs) > 1:
        _log.info("Wrote %d of %d results.", len(plan.jobs) - failures, len(plan.jobs))
    return failures


def _restore_photo(model: Chain, job: Job, plan: Plan, also: Collection[str]) -> None:
    photo = read_photo(job.source)
    pictures = model.pictures(photo.pixels, also=also)
    if "extras" in also and not any(name.endswith("guide") for name in pictures):
        raise UserError("This model has no guide map; leave out --save-guide.")
    result = pictures.pop("image")
    for name, pixels in pictures.items():
        path = job.target.with_stem(f"{job.target.stem}.{name}")
        if plan.may_write_beside(path):
            photo.write(pixels, path)
    photo.write(result, job.target)  # Last, since its presence marks the photo as done.


def _restore_video(model: Chain, job: Job, also: Collection[str], threads: int) -> None:
    if also:
        raise UserError(f"{job.source} is a video; stages and guides are saved for photos only.")
    with needs_extra("video", job.source):
        from derain_jax.io import video

    video.transform(job.source, job.target, model, threads)
