// The list of failed episodes, and the player beside it. Names are only ever set as text.

const ui = Object.fromEntries([...document.querySelectorAll("[id]")].map((node) => [node.id, node]));
const { cases, rows, total } = JSON.parse(ui.data.textContent);
const orbit = [-2.1, 0.35];
let replay = null;
let playing = null;

function fillList() {
  ui.list.replaceChildren();
  rows.forEach(([index, seed, outcome], row) => {
    const label = `${cases[index][0]} · ${cases[index][1]} · seed ${seed} · ${outcome}`;
    if (ui.filter.value === String(index)) ui.list.add(new Option(`seed ${seed} · ${outcome}`, row));
    else if (ui.filter.value === "all") ui.list.add(new Option(label, row));
  });
  ui.list.selectedIndex = 0;
  return choose();
}

async function choose() {
  const chosen = ui.list.value;
  const [index, seed, outcome, cause, packed] = rows[chosen];
  const unpacked = packed && (await unpack(packed));
  if (chosen !== ui.list.value) return;
  replay = unpacked;
  pause();
  ui.outcome.textContent = outcome;
  ui.cause.textContent = cause;
  ui.command.textContent = `${cases[index][2]} --seed ${seed}`;
  ui.player.hidden = !replay;
  ui.legend.textContent = legend();
  if (!replay) return;
  ui.time.max = replay.t.at(-1);
  ui.marks.replaceChildren(...replay.contacts.map(mark));
  seek(replay.contacts[0]?.time_s ?? replay.t.at(-1));
}

function legend() {
  if (!replay) return "This report holds no replay of this episode.";
  const which = replay.unmarked ? `the first ${replay.contacts.length} ` : "";
  const marks = replay.contacts.length ? ` Red marks under the slider are ${which}contacts.` : "";
  if (replay.kind === "cell") return `Drag to turn the scene. The arm is drawn through its joints.${marks}`;
  const hidden = replay.hidden ? ` ${replay.hidden} people who stayed farther away are left out.` : "";
  return `The robot is blue and its goal green.${marks}${hidden}`;
}

function mark({ other, time_s, depth_m }) {
  const button = document.createElement("button");
  button.title = `${other}, ${(100 * depth_m).toFixed(1)} cm deep`;
  button.style.left = `${(100 * time_s) / ui.time.max}%`;
  button.onclick = () => seek(time_s);
  return button;
}

function seek(time) {
  if (!replay) return;
  ui.time.value = time;
  ui.clock.textContent = `${time.toFixed(1)} s`;
  drawReplay(ui.scene, replay, time, orbit);
}

function pause() {
  cancelAnimationFrame(playing);
  playing = null;
  ui.play.textContent = "Play";
}

function play() {
  const end = Number(ui.time.max);
  let last = performance.now();
  if (ui.time.valueAsNumber >= end) seek(0);
  ui.play.textContent = "Pause";
  playing = requestAnimationFrame(function advance(now) {
    const time = Math.min(ui.time.valueAsNumber + Math.max(now - last, 0) / 1000, end);
    last = now;
    seek(time);
    if (time < end) playing = requestAnimationFrame(advance);
    else pause();
  });
}

ui.filter.onchange = fillList;
ui.list.onchange = choose;
ui.play.onclick = () => (playing ? pause() : play());
ui.time.oninput = window.onresize = () => seek(ui.time.valueAsNumber);
ui.scene.onpointermove = ({ buttons, movementX, movementY }) => {
  if (!buttons) return;
  orbit[0] -= movementX / 150;
  orbit[1] = Math.min(Math.max(orbit[1] + movementY / 150, 0), Math.PI / 2);
  seek(ui.time.valueAsNumber);
};

ui.failures.hidden = !total;
if (total) {
  const replays = rows.filter((row) => row[4]).length;
  const count = (n) => n.toLocaleString("en");
  const listed = rows.length < total ? ` ${count(rows.length)} are listed; episodes.csv has them all.` : "";
  ui.tally.textContent = `${count(total)} in all, ${count(replays)} with a replay.${listed}`;
  ui.filter.add(new Option("Every scenario and planner", "all"));
  cases.forEach(([scenario, planner], index) => ui.filter.add(new Option(`${scenario} · ${planner}`, index)));
  await fillList();
}
