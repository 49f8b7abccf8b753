// The page's state, its header and findings, and the handlers that keep its views consistent.

const VISIBLE_FINDINGS = 3;

const state = {
  /** The result of `computeTimes`. */
  times: null,
  tab: "sites",
  sortColumn: SELF,
  isDescending: true,
  searchWords: [],
  matchingFunctions: new Set(),
  /** The row that the details are about. */
  selection: null,
  /** The index of the function that the sites and lines are limited to. */
  scope: null,
};

function formatShare(seconds) {
  return formatPercent(state.times.seconds > 0 ? seconds / state.times.seconds : 0);
}

function selectRow(row) {
  state.selection = row;
  for (const card of document.querySelectorAll(".finding.selected")) card.classList.remove("selected");
  highlightFrames();
  revealFrame("selected");
  highlightRow();
  renderDetails();
}

function selectFrame(functionIndex) {
  state.scope = isPython(profile.functions[functionIndex]) ? functionIndex : null;
  if (state.scope !== null && state.tab !== "lines") state.tab = "sites";
  renderTable();
  selectRow(rows.functions[functionIndex]);
}

function selectFinding(finding, card) {
  const { function_index: functionIndex, line } = finding;
  const sites = findHottestRows("sites", functionIndex, line);
  const site = sites.find((row) => row.site.source === finding.source && row.site.hint_kind === finding.kind);
  selectRow(site ?? sites.find((row) => row.site.source === finding.source) ?? rows.functions[functionIndex]);
  card.classList.add("selected");
}

function searchPackage(name) {
  findElement("search").value = name;
  state.tab = "functions";
  applySearch();
}

function applySearch() {
  state.searchWords = findElement("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const matchingRows = state.searchWords.length > 0 ? [...rows.functions, ...rows.lines].filter(matchesSearch) : [];
  state.matchingFunctions = new Set(matchingRows.map((row) => row.functionIndex));
  const matches = new Set(matchingRows);
  const hasMatch = ({ frames }) => frames.some((frame) => frame.rows.some((row) => matches.has(row)));
  const seconds =
    matches.size > 0 ? state.times.stacks.filter(hasMatch).reduce((sum, stack) => sum + stack.seconds, 0) : 0;
  findElement("matches").textContent = state.searchWords.length > 0 ? `${formatShare(seconds)} matches` : "";
  state.scope = null;
  highlightFrames();
  revealFrame("match");
  renderTable();
}

function applyFilters() {
  const [kind, index] = findElement("thread").value.split(":");
  const isThreadSelected = (thread) =>
    kind === "all" || Number(index) === (kind === "thread" ? thread : profile.threads[thread].process);
  state.times = computeTimes(isThreadSelected, findElement("hide-imports").checked);
  zoomTo(buildFlameGraph(state.times.stacks, findElement("fold").checked));
  applySearch();
  renderDetails();
}

function renderHeader() {
  const command = profile.processes[0]?.command ?? "";
  const processCount = profile.processes.filter((process) => process.seconds > 0).length;
  Object.assign(findElement("command"), { textContent: command, title: command });
  findElement("totals").textContent = [
    `${profile.seconds.toFixed(2)} s CPU`,
    `${profile.samples.toLocaleString("en")} samples`,
    ...(processCount > 1 ? [`${processCount} processes`] : []),
  ].join(" · ");
  const categories = Object.entries(profile.split).filter(
    ([, seconds]) => seconds >= 0.005 * profile.seconds && seconds > 0,
  );
  findElement("split").textContent = categories
    .map(([name, seconds]) => `${name} ${Math.round((100 * seconds) / profile.seconds)}%`)
    .join(" · ");
  findElement("notes").append(...profile.notes.map((note) => createElement("p", {}, note)));
}

function renderFindings() {
  const cards = profile.findings.map((finding, index) => {
    const location = `${formatLocation(finding.file, finding.line)} in ${finding.function}`;
    const share = createElement("b", {}, `${Math.round(100 * finding.share)}%`);
    const card = createElement(
      "button",
      { className: "finding", hidden: index >= VISIBLE_FINDINGS, onclick: () => selectFinding(finding, card) },
      createElement(
        "span",
        { className: "title" },
        share,
        createElement("code", { title: finding.source }, finding.source || finding.function),
      ),
      createElement("span", { className: "location", title: location }, location),
      createElement("span", {}, formatSentence(finding.cause)),
      createElement("span", { className: "hint" }, formatSentence(finding.hint)),
    );
    return card;
  });
  const toggleCards = () => {
    for (const card of cards.slice(VISIBLE_FINDINGS)) card.hidden = !card.hidden;
    toggle.textContent = cards.at(-1).hidden ? label : "fewer";
  };
  const label = `${cards.length - VISIBLE_FINDINGS} more`;
  const toggle = createElement("button", { id: "more-findings", onclick: toggleCards }, label);
  findElement("findings").append(...cards, ...(cards.length > VISIBLE_FINDINGS ? [toggle] : []));
  return cards;
}

function renderControls() {
  const createOption = (value, text, seconds) =>
    createElement("option", { value }, `${text} (${seconds.toFixed(2)} s)`);
  const groups = profile.processes.map((process, processIndex) => {
    const name = process.pid ? `Process ${process.pid}` : process.command || "Process";
    const threads = [...profile.threads.entries()].filter(
      ([, thread]) => thread.process === processIndex && thread.seconds > 0,
    );
    const options = threads.map(([index, thread]) =>
      createOption(`thread:${index}`, `\u2003${thread.name}`, thread.seconds),
    );
    return (
      process.seconds > 0 && [
        createOption(`process:${processIndex}`, name, process.seconds),
        threads.length > 1 && options,
      ]
    );
  });
  findElement("thread").append(...flattenChildren([createElement("option", { value: "all" }, "All threads"), groups]));
  findElement("thread").hidden = profile.threads.length < 2;
  findElement("fold").checked = profile.functions.some(
    (definition) => definition.charged_seconds > 0.04 * profile.seconds,
  );
  for (const tab of Object.keys(COLUMNS)) {
    const onclick = () => {
      state.tab = tab;
      renderTable();
    };
    findElement("tabs").append(
      createElement("button", { role: "tab", value: tab, onclick }, formatSentence(tab).slice(0, -1)),
    );
  }
  for (const id of ["thread", "fold", "hide-imports"]) findElement(id).onchange = applyFilters;
  findElement("search").oninput = applySearch;
  findElement("origin").onchange = () => {
    state.sortColumn = findElement("origin").value === "user" && state.tab !== "sites" ? CHARGED : state.sortColumn;
    renderTable();
  };
  findElement("scope").onclick = () => {
    state.scope = null;
    renderTable();
  };
}

function startPage() {
  linkFramesToRows();
  renderHeader();
  renderControls();
  const cards = renderFindings();
  applyFilters();
  if (cards.length > 0) cards[0].click();
}

startPage();
