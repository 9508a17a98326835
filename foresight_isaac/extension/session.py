"""What the window's buttons do. Kit's timeline alone says whether the episode is playing."""

import asyncio
import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import omni.kit.app
import omni.kit.viewport.utility
import omni.timeline
import omni.usd
from isaacsim.core.experimental.utils.stage import create_new_stage_async
from pxr import Sdf, Usd

from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import claim
from foresight_isaac.core.results import Result
from foresight_isaac.extension.edits import Edits
from foresight_isaac.extension.preparing import Choice, Prepared, Timed, prepare
from foresight_isaac.extension.status import Status
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.scenario.loading import load_scenario
from foresight_isaac.sim.crowd_task import CrowdTask
from foresight_isaac.sim.editing import dragged, rearrange
from foresight_isaac.sim.episode import Episode
from foresight_isaac.sim.headless import RUN_FILES, Run
from foresight_isaac.sim.isaac_scene import IsaacScene
from foresight_isaac.sim.shelf_task import ShelfTask
from foresight_isaac.sim.world import World
from foresight_isaac.stage.looks import CAMERA
from foresight_isaac.stage.scenes import build_stage, ghost_paths, show_ghosts, show_people


def _refuse_unsaved_site(choice: Choice) -> None:
    """USD would hand us Kit's open layer, edits and all, and not the file that `bench` reads."""
    site = load_scenario(choice.scenario).settings.stage
    if site is not None and (layer := Sdf.Layer.Find(site)) and layer.dirty:
        raise InputError(f"{site} has unsaved changes; save or reopen it first.")


class Loaded:
    """A scenario on the stage, with whatever the user has dragged since."""

    def __init__(self, stage: Usd.Stage, prepared: Prepared, dressed: Usd.Stage) -> None:
        self.prepared, self.layout = prepared, prepared.layout
        self.controller = Timed(prepared.controller, self.layout.scenario.planner_timeout_s)
        self._rearranged = False
        self._shown: tuple[Episode, float] | None = None
        self.scene = IsaacScene(stage, dressed, self.layout, self._begin)
        layout = self.layout
        own_robot = layout.scenario.site.robot if isinstance(layout, CrowdLayout) else None
        self.edits = Edits(stage, [own_robot] if own_robot else ghost_paths(layout))

    def update(self) -> None:
        """Once a frame: take in what was dragged, and show where the people are."""
        stage, episode = self.scene.stage, self.scene.episode
        if paths := self.edits.dropped():
            self.layout, self._rearranged = dragged(self.layout, stage, paths), True
            rearrange(episode.task, self.layout)
        if self._shown == (episode, episode.time):
            return
        self._shown, task = (episode, episode.time), episode.task
        if isinstance(task, ShelfTask) and task.coworker is not None:
            show_ghosts(stage, self.layout, task.coworker.poses())
        elif isinstance(task, CrowdTask):
            points = np.zeros((task.layout.population, 2))
            points[task.people.ids] = task.people.positions
            show_people(stage, points, task.people.ids)

    def result(self, episode: Episode) -> Result:
        """The figures so far. A seed cannot reproduce one that is marked as rearranged."""
        result = episode.result(self.prepared.name, self.prepared.planner)
        mark = {"rearranged": True} if self._rearranged else {}
        return replace(result, details=result.details | mark)

    def close(self) -> None:
        """Let go of Kit and the stage."""
        self.edits.close()
        self.scene.close()

    def _begin(self, world: World) -> Episode:
        self.controller.milliseconds.clear()
        stage = build_stage(self.layout)
        return Episode(self.layout, stage, world, self.controller, self.prepared.seed)


class Session:
    """Call `update` once a frame.

    Attributes:
        loaded: None until Load has finished, and once another stage is opened.
        question: Set while Load waits to be told whether it may discard unsaved work.
    """

    def __init__(self, status: Status) -> None:
        self.status = status
        self.loaded: Loaded | None = None
        self.question: asyncio.Future[bool] | None = None
        self._timeline = omni.timeline.get_timeline_interface()
        self._pause_at: float | None = None
        self._reported: Episode | None = None

    @property
    def is_playing(self) -> bool:
        """Whether the timeline is."""
        return self._timeline.is_playing()

    async def load(self, choice: Choice) -> None:
        """Replace the stage, but only once the new scenario is known to be good."""
        if self.is_playing:
            self.pause()
        _refuse_unsaved_site(choice)
        self.status.say("Loading. The first time, compiling takes up to a minute.")
        prepared, dressed = await asyncio.to_thread(prepare, choice)
        if self._has_unsaved_work() and not await self._may_discard():
            self.status.say("Nothing was loaded.")
            return
        self._timeline.stop()
        await omni.kit.app.get_app().next_update_async()
        self.close()
        self.loaded = Loaded(await create_new_stage_async(), prepared, dressed)
        if (viewport := omni.kit.viewport.utility.get_active_viewport()) is not None:
            viewport.camera_path = CAMERA
        self.status.say("\n".join([f"Loaded {prepared.name}. Press Run.", *prepared.notes]))

    def answer(self, discard: bool) -> None:
        """Reply to `question`."""
        if self.question is not None and not self.question.done():
            self.question.set_result(discard)

    def run(self) -> None:
        """The same as the timeline's Play."""
        self._pause_at = None
        self.status.say("")
        self._timeline.play()
        self._timeline.commit()

    def pause(self) -> None:
        """The same as the timeline's Pause."""
        self._pause_at = None
        self._timeline.pause()
        self._timeline.commit()

    def step(self) -> None:
        """Play until one control tick has passed, to the end of that frame."""
        if self.loaded is not None:
            episode = self.loaded.scene.episode
            self.run()
            self._pause_at = episode.time + 1 / episode.scenario.robot.rate_hz - 1e-6

    def reset(self) -> None:
        """The same as the timeline's Stop: the episode starts again."""
        self._pause_at = None
        self.status.say("")
        self._timeline.stop()
        self._timeline.commit()

    def save(self, parent: str) -> None:
        """Write the episode, or after Reset the one before, to a new folder in `parent`."""
        loaded = self.loaded
        episodes = [] if loaded is None else [loaded.scene.episode, loaded.scene.previous]
        episode = next((each for each in episodes if each and each.command), None)
        if loaded is None or episode is None:
            raise InputError("Nothing has run yet.")
        if not parent.strip():
            raise InputError("Name a folder for the run.")
        folders = (
            Path(parent, f"{loaded.prepared.name}-{n}").expanduser() for n in itertools.count(1)
        )
        folder = next(folder for folder in folders if not folder.exists())
        claim(folder / RUN_FILES[0], replace=False)
        Run(loaded.result(episode), episode.trace(), loaded.layout).save(folder)
        self.status.say(f"Saved {folder}")

    def update(self) -> None:
        """Do what may not be done inside a physics callback."""
        if self.loaded is not None and not self.loaded.scene.is_open:
            self.close()
            self.status.say("The stage was closed.")
        if self.loaded is None:
            return
        scene = self.loaded.scene
        if scene.is_over and (self.is_playing or self._reported is not scene.episode):
            self.pause()
            self._report(self.loaded)
        elif self._pause_at is not None and scene.episode.time >= self._pause_at:
            self.pause()
        elif not self.is_playing:
            self._pause_at = None
        self.loaded.update()

    def close(self) -> None:
        """Forget what is loaded. A base with nobody to steer it must not roll on."""
        if self.loaded is not None:
            if self.loaded.scene.is_open and self.is_playing:
                self._timeline.stop()
            self.loaded.close()
        self.loaded = self._reported = self._pause_at = None

    def _report(self, loaded: Loaded) -> None:
        self._reported, result = loaded.scene.episode, loaded.result(loaded.scene.episode)
        if loaded.scene.failure is not None:
            self.status.fail(loaded.scene.failure)
        else:
            ending = ": ".join(filter(None, [result.outcome, result.message]))
            text = f"Ended with {ending}. Press Reset to go again."
            self.status.say(text, is_error=result.outcome != "success")

    def _has_unsaved_work(self) -> bool:
        only_ours = self.loaded is not None and not self.loaded.edits.any_made
        return omni.usd.get_context().has_pending_edit() and not only_ours

    async def _may_discard(self) -> bool:
        self.status.say("The stage has unsaved changes, and loading replaces it.", is_error=True)
        self.question = asyncio.get_running_loop().create_future()
        try:
            return await self.question
        finally:
            self.question = None
