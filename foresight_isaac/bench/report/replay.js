// Draws what bench/replay.py packs: a floor from above, or an arm's cell in three dimensions.

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const pairs = (row, size) =>
  Array.from({ length: row.length / size }, (_, i) => row.slice(size * i, size * (i + 1)));

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const text = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return JSON.parse(await new Response(text).text(), (_, value) => {
    if (!value?.steps) return value;
    let total;
    return value.steps.map((step) => {
      if (!step) return null;
      total = step.map((change, i) => change + (total?.[i] ?? 0));
      return total.map((whole) => whole / value.scale);
    });
  });
}

/** A replay at one time, on a canvas. `orbit` is the cell's bearing and elevation. */
function drawReplay(canvas, replay, time, orbit) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.lineCap = context.lineJoin = "round";

  const frame = Math.max(replay.t.findLastIndex((t) => t <= time), 0);
  const share = (time - replay.t[frame]) / (replay.t[frame + 1] - replay.t[frame]);
  const now = (track) => {
    const [from, to] = [track?.[frame], track?.[frame + 1]];
    return from && to && share ? from.map((x, i) => x + share * (to[i] - x)) : from;
  };

  /** Fits `points` on the canvas. Sizes are then in metres, but never thinner than a pixel or two. */
  const penFor = (points, margin, flatten = (point) => point) => {
    const [[left, right], [bottom, top]] = [0, 1].map((axis) => {
      const values = points.map((point) => flatten(point)[axis]).sort((a, b) => a - b);
      return [values[0] - margin, values.at(-1) + margin];
    });
    const scale = Math.min(width / (right - left), height / (top - bottom));
    const pixel = (point) => {
      const [x, y] = flatten(point);
      return [width / 2 + scale * (x - (left + right) / 2), height / 2 - scale * (y - (bottom + top) / 2)];
    };
    const trace = (path, name, alpha) => {
      Object.assign(context, { fillStyle: colour(name), strokeStyle: colour(name), globalAlpha: alpha });
      context.beginPath();
      path.forEach((point) => context.lineTo(...pixel(point)));
    };
    return {
      line(path, name, thickness = 0, alpha = 1) {
        trace(path, name, alpha);
        context.lineWidth = Math.max(thickness * scale, 1.5);
        context.stroke();
      },
      face(path, name, alpha) {
        trace(path, name, alpha);
        context.fill();
      },
      disc(centre, radius, name, alpha = 1) {
        trace([], name, alpha);
        context.arc(...pixel(centre), Math.max(radius * scale, 3), 0, 2 * Math.PI);
        context.fill();
      },
    };
  };
  const touching = replay.contacts.some(({ time_s }) => time_s <= time && time < time_s + 0.3);
  const draw = replay.kind === "floor" ? drawFloor : drawCell;
  draw(replay, { frame, now, penFor, touching, orbit });
}

function drawFloor({ walls, goal, radii, robot, heading, people }, { frame, now, penFor, touching }) {
  const here = now(robot);
  const trip = [...robot, goal];
  const [low, high] = [Math.min, Math.max].map((pick) => [0, 1].map((i) => pick(...trip.map((p) => p[i]))));
  const near = (point) => point.map((x, i) => Math.min(Math.max(x, low[i] - 5), high[i] + 5));
  const extent = walls.length ? walls.flatMap((wall) => pairs(wall, 2)) : people.flat().filter(Boolean);
  const pen = penFor([...trip, ...extent.map(near)], Math.max(2 * radii[0], 0.2));

  pen.disc(goal, goal[2], "good", 0.35);
  walls.forEach((wall) => pen.line(pairs(wall, 2), "wall", 0.04));
  pen.line(robot, "robot", 0, 0.15);
  pen.line([...robot.slice(0, frame + 1), here], "robot", 0, 0.7);
  for (const track of people) {
    const person = now(track);
    if (!person) continue;
    const overlaps = Math.hypot(person[0] - here[0], person[1] - here[1]) < radii[0] + radii[1];
    pen.line([...track.slice(Math.max(frame - 10, 0), frame + 1).filter(Boolean), person], "person", 0, 0.35);
    pen.disc(person, radii[1], overlaps ? "bad" : "person");
  }
  if (touching) pen.disc(here, 2 * radii[0] + 0.1, "bad", 0.3);
  pen.disc(here, radii[0], "robot");
  if (heading) {
    const [angle] = heading[frame];
    pen.line([here, [here[0] + radii[0] * Math.cos(angle), here[1] + radii[0] * Math.sin(angle)]], "page", 0.06);
  }
}

function drawCell({ solids, arm, object, radius, hands }, { frame, now, penFor, touching, orbit }) {
  const [bearing, elevation] = orbit;
  const flatten = ([x, y, z]) => [
    y * Math.cos(bearing) - x * Math.sin(bearing),
    z * Math.cos(elevation) - (x * Math.cos(bearing) + y * Math.sin(bearing)) * Math.sin(elevation),
  ];
  const pen = penFor([arm, object ?? []].flat().flatMap((row) => pairs(row, 3)), 0.25, flatten);
  for (const { shape, size, pose } of solids) {
    const [at, ...axes] = pairs(now(pose) ?? pose[0], 3);
    if (shape === "sphere") pen.disc(at, size[0] / 2, "wall", 0.2);
    else drawPrism(pen, { shape, size, at, axes });
  }
  const [chain, tips] = [pairs(now(arm), 3), arm.map((row) => row.slice(-3))];
  pen.line(tips, "robot", 0, 0.15);
  pen.line([...tips.slice(0, frame + 1), chain.at(-1)], "robot", 0, 0.7);
  pen.line(chain.slice(0, -1), touching ? "bad" : "robot", 0.1, 0.55);
  pen.line(chain.slice(-2), touching ? "bad" : "robot", 0.035, 0.8);
  chain.slice(0, -1).forEach((joint) => pen.disc(joint, 0.02, "robot"));
  if (object) pen.disc(now(object), radius, "good");
  hands.map(now).filter(Boolean).forEach((hand) => pen.line(pairs(hand, 3), "person", 0.09, 0.85));
}

/** A box or a cylinder, translucent so that it hides nothing. */
function drawPrism(pen, { shape, size, at, axes }) {
  const sides = shape === "box" ? 4 : 20;
  const ring = (z) =>
    Array.from({ length: sides + 1 }, (_, i) => {
      const [angle, reach] = [(2 * Math.PI * (i + 0.5)) / sides, shape === "box" ? Math.SQRT2 : 1];
      const local = [reach * Math.cos(angle), reach * Math.sin(angle), z].map((x, k) => (x * size[k]) / 2);
      return at.map((x, k) => local.reduce((sum, along, axis) => sum + along * axes[axis][k], x));
    });
  const [low, high] = [ring(-1), ring(1)];
  const walls = low.slice(1).map((corner, i) => [low[i], corner, high[i + 1], high[i]]);
  [low, high, ...walls].forEach((face) => pen.face(face, "wall", 0.07));
  [low, high, ...(shape === "box" ? walls : [])].forEach((edge) => pen.line(edge, "wall", 0, 0.15));
}
