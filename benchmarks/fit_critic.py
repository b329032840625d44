"""Fits distractors/critic.json on half of MMLU-Pro. Needs torch, and takes about two minutes.

Sets are drawn with probability exp(-cost). At the minimum of the log of the sum of those weights, the key's
expected score equals that of the other options, for any score that the network can express. The penalty stops it
from pushing keys to the opposite extreme in order to make up for pools that cannot be mended.
"""

import json
from pathlib import Path

import numpy as np
import torch

from benchrefresh.distractors import choice as critic
from benchrefresh.distractors.choice import alternatives
from benchrefresh.sources.options.traits import traits
from pools import pools

HIDDEN = 32
STEPS = 2000
BATCH = 96
PENALTY = 0.1
SHAPES = ((0, 3), (2, 4))  # wrong options kept, and chosen


def tensors(kept: int, needed: int) -> tuple[torch.Tensor, torch.Tensor]:
    features, costs = [], []
    for pool in pools():
        if pool.fitted_on:
            texts, sets, off_plan = alternatives(*pool.start(kept), needed)
            features.append(critic.comparisons(texts, traits(texts, pool.question), sets).astype(np.float16))
            costs.append(off_plan)
    return torch.tensor(np.array(features)), torch.tensor(np.array(costs), dtype=torch.float32)


def main() -> None:
    torch.manual_seed(0)
    shapes = [tensors(*shape) for shape in SHAPES]
    first, last = torch.nn.Linear(shapes[0][0].shape[-1], HIDDEN), torch.nn.Linear(HIDDEN, 1, bias=False)
    network = torch.nn.Sequential(first, torch.nn.ReLU(), last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = 0.02 * (1 - step / STEPS)
        features, costs = shapes[step % 4 == 3]
        batch = torch.randint(len(features), (BATCH,))
        scores = network(features[batch].float())[..., 0]
        scores = scores - scores.mean(-1, keepdim=True)
        loss = (-scores[..., 0] - costs[batch]).logsumexp(1).mean() + PENALTY * scores.square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    weights = {"hidden": first.weight.T, "bias": first.bias, "output": last.weight[0]}
    stored = {name: values.detach().double().numpy().round(3).tolist() for name, values in weights.items()}
    Path(critic.__file__).with_name(critic.WEIGHTS).write_text(json.dumps(stored) + "\n")


if __name__ == "__main__":
    main()
