"""The optimisation loop that every model uses."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from foresight_isaac.core.progress import progress
from foresight_isaac.training.checkpoints import next_checkpoint


def minimise(
    module: nn.Module,
    loss: Callable[[Tensor], Tensor],
    *,
    rows: int,
    steps: int,
    batch: int,
    rate: float,
    description: str,
    anneal: Callable[[float], None] = lambda done: None,
) -> None:
    """Adam with warm-up and cosine decay, on the loss of random batches of row indices.

    `anneal` is told the share of the steps that is done, before each.
    """
    optimiser = torch.optim.AdamW(module.parameters(), rate, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps + 20, pct_start=0.1)
    checkpoint = next_checkpoint({"module": module, "optimiser": optimiser, "schedule": schedule})
    for step in progress(range(checkpoint.restore(), steps), description):
        anneal(step / steps)
        optimiser.zero_grad()
        loss(torch.randint(rows, (batch,))).backward()
        nn.utils.clip_grad_norm_(module.parameters(), 1.0, error_if_nonfinite=True, foreach=True)
        optimiser.step()
        schedule.step()
        checkpoint.keep(step + 1, last=step + 1 == steps)
