// Sums the times of the stacks that pass the page's filters, by the same rules as analysis/times.rs.

/** Returns the frames of the stack at `index`, outermost first. */
function getStack(index) {
  const frames = [];
  for (; index !== null; index = profile.stacks[index][0]) frames.push(profile.frames[profile.stacks[index][1]]);
  return frames.reverse();
}

function createTimes(properties) {
  return { self: 0, total: 0, charged: 0, lastStack: null, ...properties };
}

/** The table rows. Each has the `definition` of its function, and its times under the current filters. */
const rows = {
  functions: profile.functions.map((definition, index) => createTimes({ definition, functionIndex: index })),
  sites: profile.sites.map((site) => {
    const functionIndex = site.function_index;
    return createTimes({ site, functionIndex, definition: profile.functions[functionIndex], line: site.line });
  }),
  lines: [],
  packages: [],
};

/** Gives each frame the rows that its time counts towards. */
function linkFramesToRows() {
  const lineRows = new Map();
  const packageRows = new Map();
  for (const frame of profile.frames) {
    const definition = profile.functions[frame.function];
    const [lineKey, name] = [`${frame.function}:${frame.line}`, getPackage(definition)];
    if (isPython(definition) && !lineRows.has(lineKey)) {
      lineRows.set(lineKey, createTimes({ definition, functionIndex: frame.function, line: frame.line }));
    }
    if (!packageRows.has(name)) packageRows.set(name, createTimes({ definition, name }));
    frame.definition = definition;
    frame.packageName = name;
    frame.functionRows = [rows.functions[frame.function], packageRows.get(name)];
    frame.lineRows = [lineRows.get(lineKey), rows.sites[frame.site]].filter(Boolean);
    frame.rows = [...frame.functionRows, ...frame.lineRows];
  }
  rows.lines = [...lineRows.values()];
  rows.packages = [...packageRows.values()];
}

/** Returns the stacks that pass the filters, and their total time. Updates the times in `rows`. */
function computeTimes(isThreadSelected, hidesImports) {
  for (const row of Object.values(rows).flat()) Object.assign(row, createTimes());
  const stacks = [];
  for (const { stack, thread, category, seconds } of profile.stack_times) {
    const frames = getStack(stack);
    // A collection or a compilation during an import has a category of its own.
    const isImport = () =>
      category === "imports" || frames.some((frame) => profile.sites[frame.site]?.kind === "import");
    if (!isThreadSelected(thread) || (hidesImports && isImport())) continue;
    stacks.push({ frames, seconds });
    for (const row of frames.at(-1).functionRows) row.self += seconds;
    if (category !== "collector" && category !== "compiler") {
      for (const row of frames.findLast((frame) => isPython(frame.definition))?.lineRows ?? []) row.self += seconds;
    }
    for (const row of frames.findLast((frame) => frame.definition.origin === "user")?.rows ?? [])
      row.charged += seconds;
    for (const frame of frames) {
      for (const row of frame.rows) {
        if (row.lastStack !== frames) row.total += seconds;
        row.lastStack = frames;
      }
    }
  }
  return { stacks, seconds: stacks.reduce((sum, stack) => sum + stack.seconds, 0) };
}

/** Returns the callers and the callees of a function, each as `[functionIndex, seconds]` in descending order. */
function findNeighbors(stacks, functionIndex) {
  const times = [new Map(), new Map()];
  for (const { frames, seconds } of stacks) {
    const outermost = frames.findIndex((frame) => frame.function === functionIndex);
    if (outermost < 0) continue;
    const innermost = frames.findLastIndex((frame) => frame.function === functionIndex);
    [frames[outermost - 1], frames[innermost + 1]].forEach((frame, side) => {
      if (frame) times[side].set(frame.function, (times[side].get(frame.function) ?? 0) + seconds);
    });
  }
  return times.map((side) => [...side].sort((left, right) => right[1] - left[1]));
}
