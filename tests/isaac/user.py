from pathlib import Path

import numpy as np
from pxr import Gf

from foresight_isaac.core.results import load_run


class User:
    """Enables the extension, and then touches only the window, the timeline and the stage."""

    def __init__(self, kit):
        self.kit = kit
        kit.set_extension_enabled_immediate("foresight_isaac", True)
        (self.window,) = kit.windows
        kit.until(lambda: "Starting" not in self.window.text)

    @property
    def stage(self):
        return self.kit.context.get_stage()

    @property
    def time(self):
        return float(self.window.value("Time").split()[0])

    def enter(self, fields):
        for label, value in fields.items():
            self.window.enter(label, value)
            self.kit.update()

    def click(self, text):
        """Click, and wait until the work is done or a question is asked."""
        self.window.click(text)
        self.kit.update()
        self.kit.until(lambda: self.window.can_click("Load") or self.window.can_click("Cancel"))

    def load(self, scenario="corridor", planner="cv"):
        self.enter({"Or your file": scenario})
        if planner is not None:
            self.enter({"Or your planner": planner})
        self.click("Load")
        assert "Loaded" in self.window.text, (self.window.text, self.kit.errors)

    def run(self, until=np.inf):
        """Play to a time, or to the end."""
        self.kit.frame_s = 0.1 if until < np.inf else 0.5
        self.window.click("Run")
        self.kit.until(lambda: self.time >= until or not self.kit.timeline.is_playing())
        if self.kit.timeline.is_playing():
            self.click("Pause")

    def save(self):
        self.enter({"Runs folder": "runs"})
        self.click("Save run")
        self.saved = Path(self.window.text.partition("Saved ")[2].splitlines()[0])
        return load_run(self.saved)

    def drag(self, path, offset):
        translate = self.stage.GetPrimAtPath(path).GetAttribute("xformOp:translate")
        for _ in range(4):
            translate.Set(translate.Get() + Gf.Vec3d(*offset) / 4)
            self.kit.update()
        self.kit.update()
