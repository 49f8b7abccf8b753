// The pane that shows the selected function or site: its tier, source, operand types, neighbors and machine code.

const MAX_NEIGHBORS = 6;

function createSection(title, ...children) {
  return [createElement("h3", {}, title), children];
}

/** `entries` are pairs of a number's text and a description. */
function createList(title, entries) {
  const createRow = ([number, ...description]) =>
    createElement("tr", {}, createElement("td", { className: "number" }, number), createElement("td", {}, description));
  return entries.length > 0 && createSection(title, createElement("table", {}, entries.map(createRow)));
}

function createHint(hint) {
  return hint ? createElement("p", { className: "hint" }, formatSentence(hint)) : null;
}

/** Each of `lines` has `text` and `seconds`, and may have a `number`, a `className` and `onclick`. */
function createListing(lines, listingClass) {
  const maxSeconds = lines.reduce((maximum, line) => Math.max(maximum, line.seconds), 0);
  const elements = lines.map(({ seconds, number, text, className = "", onclick = null }) => {
    const cells = [seconds > 0 ? formatShare(seconds) : "", ...(number === undefined ? [] : [String(number)]), text];
    const element = createElement(
      "div",
      { className: `line ${className}`, onclick },
      cells.map((cell) => createElement("span", {}, cell)),
    );
    if (seconds > 0) element.style.setProperty("--weight", `${10 + (50 * seconds) / maxSeconds}%`);
    return element;
  });
  return createElement("div", { className: `listing code ${listingClass}` }, createElement("div", {}, elements));
}

function createSourceListing(functionIndex, selectedLine) {
  const { file } = profile.functions[functionIndex];
  const lineRows = new Map(
    rows.lines.filter((row) => row.functionIndex === functionIndex).map((row) => [row.line, row]),
  );
  const anchors = [selectedLine, ...lineRows.keys()];
  const numbers = Object.keys(profile.sources[file] ?? {}).map(Number);
  const lines = [];
  let previousNumber = null;
  for (const number of numbers.filter((number) => anchors.some((anchor) => Math.abs(anchor - number) <= 10))) {
    if (previousNumber !== null && number > previousNumber + 1) lines.push({ seconds: 0, number: "⋮", text: "" });
    const row = lineRows.get(number);
    const [className, onclick] = [number === selectedLine ? "selected" : "", row && (() => selectRow(row))];
    lines.push({ seconds: row?.total ?? 0, number, text: getSourceLine(file, number), className, onclick });
    previousNumber = number;
  }
  return lines.length > 0 && createSection("Source, with total time", createListing(lines, "source"));
}

function createMachineCodeListing(compilation, definition, selectedLine) {
  // A comment names the chain of inlined calls that the instructions after it belong to.
  const marker = `${definition.name}:${selectedLine}  `;
  let isSelected = false;
  const lines = compilation.listing
    .trimEnd()
    .split("\n")
    .map((text, index) => {
      const isComment = text.startsWith(";");
      if (isComment) isSelected = text.startsWith(`; ${marker}`) || text.includes(` > ${marker}`);
      const className = `${isComment ? "comment" : ""} ${isSelected ? "selected" : ""}`;
      // These times cannot be filtered, so they are scaled to show their shares of the whole profile.
      const seconds = ((compilation.listing_times?.[index] ?? 0) * state.times.seconds) / profile.seconds;
      return { text, seconds, className };
    });
  const cause =
    compilation.cause && createElement("p", { className: "muted" }, `Recompiled because ${compilation.cause}.`);
  return createSection(
    `Machine code of ${compilation.function}, ${compilation.bytes} bytes`,
    cause,
    createListing(lines, "machine-code"),
  );
}

function describeTiering(definition) {
  const isInterpreted = definition.interpreted_share > 0.1;
  const explanation = isInterpreted ? definition.not_compiled : null;
  const events = definition.deoptimizations.slice(0, MAX_NEIGHBORS);
  return [
    explanation && createSection("Not compiled", createElement("p", {}, formatSentence(explanation.reason))),
    createHint(explanation?.hint),
    createList(
      "Deoptimizations",
      events.map(({ count, reason, line }) => [`×${count}`, reason, line ? ` at line ${line}` : ""]),
    ),
  ];
}

function describeSite(site) {
  const count =
    site.count > 0 ? `, ${site.count_is_exact ? "" : "at least "}${site.count.toLocaleString("en")} runs` : "";
  return [
    createElement("h3", {}, `Site: ${site.kind}${count}`),
    createElement("p", {}, createElement("code", {}, site.source)),
    createElement("p", {}, createStateLabel(site.state), `: ${site.reason}`),
    createHint(site.hint),
  ];
}

function describeOperands(site) {
  const formatTypes = ({ operands, share, plan }) => [
    `${site.shares_are_exact ? "" : "~"}${Math.round(100 * share)}%`,
    createElement("code", {}, operands.join(", ")),
    operands.join(", ") !== plan && createElement("span", { className: "muted" }, ` ${plan}`),
  ];
  const entries = site.types.map(formatTypes);
  const remainder =
    entries.length > MAX_NEIGHBORS &&
    createElement(
      "details",
      {},
      createElement("summary", {}, `${entries.length - 4} more`),
      createList("", entries.splice(4))[1],
    );
  const invalidations = site.deoptimizations.map(({ count, reason }) => [`×${count}`, reason]);
  return [createList("Types and plans", entries), remainder, createList("Deoptimizations of this site", invalidations)];
}

function describeNeighbors(functionIndex) {
  const createEntry = ([index, seconds]) => [
    formatShare(seconds),
    createElement("button", { onclick: () => selectFrame(index) }, formatName(profile.functions[index])),
    createElement("span", { className: "location" }, ` ${formatFunctionLocation(profile.functions[index])}`),
  ];
  const neighbors = findNeighbors(state.times.stacks, functionIndex);
  return ["Called by", "Calls"].map((title, side) =>
    createList(title, neighbors[side].slice(0, MAX_NEIGHBORS).map(createEntry)),
  );
}

/** Returns the rows of `tab` in a function, or in one of its lines, with the most time first. */
function findHottestRows(tab, functionIndex, line) {
  const isIncluded = (row) => row.functionIndex === functionIndex && (line === undefined || row.line === line);
  return rows[tab].filter(isIncluded).sort((left, right) => right.total - left.total);
}

function renderDetails() {
  const details = findElement("details");
  if (!state.selection)
    return details.replaceChildren(createElement("p", { className: "muted" }, "Select a frame or a row."));
  const { functionIndex, definition, site } = state.selection;
  const line = state.selection.line ?? findHottestRows("lines", functionIndex)[0]?.line;
  const { self, total, charged } = rows.functions[functionIndex];
  const sites = [site, ...findHottestRows("sites", functionIndex, state.selection.line).map((row) => row.site)];
  const compilation = sites
    .map((site) => profile.compilations[site?.compilation])
    .find((compilation) => compilation?.listing);
  details.replaceChildren(
    ...flattenChildren([
      createElement("h2", {}, createOriginMark(definition), allowBreaks(formatName(definition))),
      createElement("p", { className: "location", title: definition.file }, formatFunctionLocation(definition)),
      createElement(
        "p",
        {},
        `${formatShare(self)} self, ${formatShare(total)} total`,
        charged > 0 && `, ${formatShare(charged)} charged`,
        definition.tier && `, ${definition.tier}`,
      ),
      site && describeSite(site),
      createSourceListing(functionIndex, line),
      site && describeOperands(site),
      describeTiering(definition),
      describeNeighbors(functionIndex),
      compilation && createMachineCodeListing(compilation, definition, line),
    ]),
  );
  details.scrollTop = 0;
  for (const listing of details.querySelectorAll(".listing")) {
    const selectedLines = [...listing.querySelectorAll(".selected")];
    const target = selectedLines.find((element) => element.style.getPropertyValue("--weight")) ?? selectedLines[0];
    listing.scrollTop = (target?.offsetTop ?? 0) - listing.clientHeight / 2;
  }
}
