"""The optimisation loop that every model uses."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from foresight_isaac.core.progress import progress


def minimise(
    module: nn.Module,
    loss: Callable[[Tensor], Tensor],
    *,
    rows: int,
    steps: int,
    batch: int,
    rate: float,
    description: str,
) -> None:
    """Adam with warm-up and cosine decay, on the loss of random batches of row indices."""
    optimiser = torch.optim.AdamW(module.parameters(), rate, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps + 20, pct_start=0.1)
    for _ in progress(range(steps), description):
        optimiser.zero_grad()
        loss(torch.randint(rows, (batch,))).backward()
        nn.utils.clip_grad_norm_(module.parameters(), 1.0, error_if_nonfinite=True, foreach=True)
        optimiser.step()
        schedule.step()
