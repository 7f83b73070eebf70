"""The training loop, for any method."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import torch

from uie_ros.errors import InputError
from uie_ros.models.store import load_model, new_model, save_model
from uie_ros.training.data import Data, Sources, read_data
from uie_ros.training.method import Losses, Method
from uie_ros.training.output import Output, Progress
from uie_ros.training.recipe import AnyRecipe, MambaraRecipe, SarmRecipe, SupervisedRecipe
from uie_ros.training.resuming import network_to_resume
from uie_ros.training.self_supervised import SelfSupervised
from uie_ros.training.supervised import Supervised
from uie_ros.training.team import Team
from uie_ros.training.unpaired import Unpaired

METHODS: dict[type, Callable[..., Method]] = {
    SupervisedRecipe: Supervised,
    SarmRecipe: SelfSupervised,
    MambaraRecipe: Unpaired,
}
CHECKPOINT_SECONDS = 60
CURVE_POINTS = 500

Report = Callable[[int, int], None]  # the steps done, of how many

log = logging.getLogger(__name__)


def prepare(recipe: AnyRecipe, sources: Sources, team: Team) -> tuple[Method, Data]:
    torch.manual_seed(recipe.seed)
    network = new_model(recipe.config) if recipe.start is None else load_model(recipe.start)
    recipe.check(network.config)
    data = read_data(sources, recipe)
    return METHODS[type(recipe)](network, data, recipe, team), data


def train(
    recipe: AnyRecipe,
    sources: Sources,
    folder: Path,
    team: Team,
    resume: bool = False,
    report: Report = lambda *_: None,
) -> Method:
    """Write the best model by validation, and the run's records, into `folder`."""
    with ExitStack() as closing:
        output = Output(folder, resume, closing) if team.leads else None
        method, data = prepare(recipe, sources, team)
        progress, state = _agree(method, Progress(recipe, data.fingerprint(), team.size), output)
        if (network := network_to_resume(method.network, state)) is not method.network:
            method = METHODS[type(recipe)](network, data, recipe, team)
        method.load_state_dict(state)
        try:
            _loop(method, progress, output, report)
        except FloatingPointError as error:
            raise InputError(
                f"{error} at step {progress.step + 1}: lower learning_rate. {folder} keeps what was saved before"
            ) from error
        if output:
            log.info("%s: %.2f %s", output.model, progress.best, method.UNIT)
    return method


def _agree(method: Method, progress: Progress, output: Output | None) -> tuple[Progress, dict[str, torch.Tensor]]:
    """Tells every process where the leader's folder says that the run stands, and the method's state there."""
    state: dict[str, torch.Tensor] = {}
    if output:
        progress, state = output.begin(progress, method.state_dict())
    fingerprint = torch.tensor(list(bytes.fromhex(progress.data)))
    state = method.team.from_leader(state | {"step": torch.tensor(progress.step), "data": fingerprint})
    if not state["data"].equal(fingerprint):
        raise InputError(f"process {method.team.rank} has other pictures than process 0: give all the same data")
    progress.step = int(state["step"])
    if progress.step:
        log.info("resuming after step %d", progress.step)
    return progress, state


def _loop(method: Method, progress: Progress, output: Output | None, report: Report) -> None:
    total, parts = method.prelude + method.steps, method.recipe.validations
    validated = {method.prelude + math.ceil(method.steps * part / parts) for part in range(1, parts + 1)}
    if output and method.recipe.start and not progress.log:  # a result is never worse than its start
        _validate(method, progress, {}, output)
    saved = time.monotonic()
    while progress.step < total:
        losses = method.step(progress.step, method.load(progress.step))
        progress.step += 1
        if output:
            if progress.step % math.ceil(total / CURVE_POINTS) == 0:
                for name, loss in losses.items():
                    output.board.add_scalar(f"training/{name}", loss.item(), progress.step)
            if progress.step in validated:
                _validate(method, progress, losses, output)
            if progress.step in validated or time.monotonic() > saved + CHECKPOINT_SECONDS:
                output.save(progress, method.state_dict())
                saved = time.monotonic()
        report(progress.step, total)


def _validate(method: Method, progress: Progress, losses: Losses, output: Output) -> None:
    scores = [method.score(examples) for examples in method.validation]
    score = sum(share * value for share, value in zip(method.batches.shares, scores, strict=True))
    if not math.isfinite(score):
        raise FloatingPointError("the validation score is not finite")
    entry = {"step": progress.step} | {name: x.item() for name, x in losses.items()}
    progress.log.append(entry | {f"validation_{method.METRIC}": scores})
    if progress.best is None or method.SIGN * (score - progress.best) > 0:
        progress.best = score
        save_model(method.average, output.model, {"recipe": method.recipe, **progress.log[-1]})
    output.board.add_scalar(f"validation/{method.METRIC}", score, progress.step)
    output.board.add_image("validation/pictures", method.preview(), progress.step, dataformats="HWC")
    log.info("step %d: %.2f %s", progress.step, score, method.UNIT)
