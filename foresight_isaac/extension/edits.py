"""What the user changes on a stage that we made."""

from collections.abc import Iterable
from typing import Any

from pxr import Sdf, Tf, Usd

from foresight_isaac.stage.looks import CAMERA
from foresight_isaac.stage.scenes import GOAL, OBJECT, PEOPLE, PHYSICS, ROBOT, SOLIDS

_KIT_PRIMS = ("/Render/", "/OmniverseKit")


class Edits:
    """Listens to the stage until `close`.

    Attributes:
        any_made: Whether there is work that a new stage would discard.
    """

    def __init__(self, stage: Usd.Stage, also_simulated: Iterable[str]) -> None:
        self.any_made = False
        simulated = (ROBOT, OBJECT, PEOPLE, PHYSICS, CAMERA, *also_simulated)
        self._not_the_users = (*(f"{path}/" for path in simulated), *_KIT_PRIMS)
        self._dragged, self._is_moving = set[str](), False
        self._listener = Tf.Notice.Register(Usd.Notice.ObjectsChanged, self._on_change, stage)

    def dropped(self) -> set[str]:
        """Call once a frame: the goal and the solids that were dragged, and have now stopped."""
        if self._is_moving:
            self._is_moving = False
            return set()
        paths, self._dragged = self._dragged, set()
        return paths

    def close(self) -> None:
        """Stop listening."""
        self._listener.Revoke()

    def _on_change(self, notice: Any, stage: Usd.Stage) -> None:
        for path in (*notice.GetResyncedPaths(), *notice.GetChangedInfoOnlyPaths()):
            prim = str(path.GetPrimPath())
            if path == Sdf.Path.absoluteRootPath or f"{prim}/".startswith(self._not_the_users):
                continue
            self.any_made = True
            if path.name.startswith("xformOp") and prim.startswith((GOAL, f"{SOLIDS}/")):
                self._dragged.add(prim)
                self._is_moving = True
