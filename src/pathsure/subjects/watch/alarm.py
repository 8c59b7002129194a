"""An alarm that may be looked at after every probe, for ever.

It makes the bets of `SequentialLoss`, on blocks of probes. But it stakes only a part of one unit on each block, and
lets the winnings ride, so a healthy past cannot hide a bad present. All the parts add up to one unit, and none is
staked twice, even after a recovery. So by Ville's inequality the winnings on blocks within the limit ever reach 1/α
with probability α at most.

A spell of partial loss spans blocks and breaks that argument, so the trouble must also last before the alarm sounds.
"""

import math
from dataclasses import dataclass

import numpy as np

from pathsure.subjects.loss.sequential import FEWEST_ANSWERS_A_BLOCK, STAKES, TILTS, block_answers

EPISODE_S = 3.0
LASTING_IN_EPISODES, LONGEST_LASTING_S = 100, 300.0

_STAKES = STAKES.ravel()
_KEPT = 1 - _STAKES
_GAINS = -np.expm1(-TILTS)
_LARGEST_CLUMP = 1 / 6  # of a block; else one outage would hold up the recovery for days
_GROWTH_WITHIN_A_TICK = 10


@dataclass(slots=True)
class Stretch:
    """The latest probes that, together, speak for a change."""

    since: float
    answered: int = 0
    lost: int = 0


class Alarm:
    """The caller counts the open block's probes. When `lost` reaches `enough_lost`, no sooner than `earliest`, it calls
    `sound`, and when the block has `answers` answers, `close_block`. So each probe costs only a comparison."""

    def __init__(self, limit: float, confidence: float, episode_s: float, start: float) -> None:
        self.on = False
        self.answers = FEWEST_ANSWERS_A_BLOCK
        self.enough_lost = math.inf
        self._odds, self._goal, self._episode_s = limit / (1 - limit), 1 / (1 - confidence), episode_s
        self._blocks = 0
        self._start = self._opened = self.earliest = start
        self._lasting_s = min(LASTING_IN_EPISODES * episode_s, LONGEST_LASTING_S)
        self._troubled_s, self._was_over = 0.0, False
        self._stretch = Stretch(start)
        self._winnings = np.zeros(len(_STAKES))
        self._clearing = np.zeros(len(TILTS))  # logarithms of the winnings of the bets on a recovery
        self._lost_before = self._lost = 0
        self._squared_steps = 0.0
        self._place_bets()

    def sound(self, answered: int, lost: int) -> Stretch:
        """Turn on within the open block, which can only lose more. Returns the probes that led to it."""
        self.on, self.enough_lost = True, math.inf
        stretch, self._stretch = self._stretch, Stretch(self._opened)
        self._winnings[:] = self._clearing[:] = 0
        return Stretch(stretch.since, stretch.answered + answered, stretch.lost + lost)

    def close_block(self, lost: int, time: float) -> Stretch | None:
        """Settle the bets, and open the next block. If that ends the alarm, returns the probes that did."""
        self._squared_steps += (lost - self._lost_before) ** 2 / 2
        self._lost_before, self._lost = lost, self._lost + lost
        stretch, recovered = self._stretch, None
        stretch.answered += self.answers
        stretch.lost += lost
        if self.on and self._clears(lost):
            self.on, recovered = False, stretch
        elif not self.on:
            self._winnings *= _KEPT + _STAKES * (lost / (self.answers * self._odds))
        # The block after one over the limit counts too, so separate episodes count for more than one spell.
        over = lost > self.answers * self._odds
        self._troubled_s += max(0.0, time - self._opened) * (over or self._was_over)
        self._was_over = over
        if recovered or (stretch.lost > stretch.answered * self._odds) == self.on:
            self._stretch, self._troubled_s = Stretch(time), 0.0
        if time > self._opened:
            self.answers = block_answers((self.answers + lost) / (time - self._opened), self._episode_s)
        elif time == self._opened:
            self.answers *= _GROWTH_WITHIN_A_TICK
        self._opened = time
        if not self.on:
            self._place_bets()
        return recovered

    def _place_bets(self) -> None:
        self._blocks += 1
        # What a spell wins beyond the goal is given up, or it would still be there long after the spell.
        self._winnings /= max(1.0, self._winnings.sum() / self._goal)
        self._winnings += (_unstaked(self._blocks) - _unstaked(self._blocks + 1)) / len(_STAKES)
        kept, staked = float(self._winnings @ _KEPT), float(self._winnings @ _STAKES)
        self.enough_lost = (self._goal - kept) / staked * self.answers * self._odds
        # Trouble has lasted if it fills the set time, or half of the watch so far.
        wait = min(self._lasting_s - self._troubled_s, self._opened - self._start - 2 * self._troubled_s)
        self.earliest = self._opened + wait if wait > 0 else -math.inf

    def _clears(self, lost: int) -> bool:
        """Page's cumulative sums of the bets in `SequentialLoss.surely_below`."""
        # How many are lost together. Steps between blocks measure it whatever the changes of level.
        clump = max(1.0, min(self._squared_steps / self._lost, _LARGEST_CLUMP * self.answers))
        self._clearing = np.maximum(0, self._clearing + (self.answers * self._odds * _GAINS - lost * TILTS) / clump)
        return bool(self._clearing.max() >= math.log(self._goal * len(TILTS)))


def _unstaked(block: int) -> float:
    """What is left of the unit before this block. It falls slowly, so late trouble is found nearly as fast."""
    return 1 / (1 + math.log(block))
