// The table of sites, lines, functions or packages. Its cells wrap, so that no column is clipped.

const ROWS_PER_PAGE = 100;
const SLOW_STATES = ["megamorphic", "deoptimized", "generic"];

function createTimeColumn(key, title, description) {
  const render = (row) => (row[key] > 0 ? formatShare(row[key]) : "");
  return { title, description, width: key === "charged" ? 84 : 64, isNumber: true, getKey: (row) => row[key], render };
}

function createTextColumn(title, width, getKey, className = "") {
  return { title, width, getKey, render: (row) => createElement("span", { className }, allowBreaks(getKey(row))) };
}

function createStateLabel(name) {
  return createElement("span", { className: SLOW_STATES.includes(name) ? "warning" : "" }, name);
}

function createOriginMark(definition) {
  return createElement("i", { className: definition.origin, title: definition.origin.replace("_", " ") });
}

const SELF = createTimeColumn("self", "Self", "Excludes the Python functions that it calls");
const TOTAL = createTimeColumn("total", "Total", "Includes everything that it calls");
const CHARGED = createTimeColumn(
  "charged",
  "Charged",
  "Your code's own time, plus that of the libraries that it calls",
);
const FUNCTION = {
  title: "Function",
  getKey: (row) => row.definition.name,
  render({ definition, line }) {
    const location = line ? formatLocation(definition.file, line) : formatFunctionLocation(definition);
    return createElement(
      "div",
      { className: "named" },
      createOriginMark(definition),
      allowBreaks(formatName(definition)),
      createElement("div", { className: "location" }, allowBreaks(location)),
    );
  },
};

function getRowSource(row) {
  return row.site?.source || (getSourceLine(row.definition.file, row.line) ?? "").trim();
}

const COLUMNS = {
  sites: [
    SELF,
    TOTAL,
    createTextColumn("Expression", null, getRowSource, "code"),
    FUNCTION,
    {
      title: "State",
      width: 116,
      getKey: (row) => row.site.state,
      render: ({ site }) => [createStateLabel(site.state), createElement("div", { className: "location" }, site.kind)],
    },
  ],
  lines: [SELF, TOTAL, CHARGED, createTextColumn("Source", null, getRowSource, "code"), FUNCTION],
  functions: [
    SELF,
    TOTAL,
    CHARGED,
    FUNCTION,
    createTextColumn(
      "Tier",
      104,
      ({ definition }) => definition.tier ?? (definition.origin === "native" ? "native" : ""),
    ),
  ],
  packages: [
    SELF,
    TOTAL,
    CHARGED,
    { title: "Package", getKey: (row) => row.name, render: (row) => [createOriginMark(row.definition), row.name] },
  ],
};

/** Returns whether every word of the search is in the names, the path or the source text of `row`. */
function matchesSearch(row) {
  const { name, module, file } = row.definition;
  const words = [
    name,
    module,
    formatLocation(file, row.line),
    row.line && getRowSource(row),
    row.site?.kind,
    row.site?.state,
  ];
  row.searchText ??= (row.name ?? words.filter(Boolean).join(" ")).toLowerCase();
  return state.searchWords.every((word) => row.searchText.includes(word));
}

function isRowListed(row) {
  const origin = findElement("origin").value;
  if (origin !== "all" && (origin === "user") !== (row.definition.origin === "user")) return false;
  if (state.scope !== null && row.line !== undefined && row.functionIndex !== state.scope) return false;
  return (row.total > 0 || (row.site !== undefined && row.site.total_seconds === 0)) && matchesSearch(row);
}

function createHeaderCell(column) {
  const sortRows = () => {
    state.isDescending = column === state.sortColumn ? !state.isDescending : Boolean(column.isNumber);
    state.sortColumn = column;
    renderTable();
  };
  const button = createElement("button", { onclick: sortRows, title: column.description ?? "" }, column.title);
  const cell = createElement("th", { className: column.isNumber ? "number" : "" }, button);
  if (column.width) cell.style.width = `${column.width}px`;
  if (column === state.sortColumn) cell.ariaSort = state.isDescending ? "descending" : "ascending";
  return cell;
}

function createRowElement(row, columns) {
  const cells = columns.map((column) =>
    createElement("td", { className: column.isNumber ? "number" : "" }, column.render(row)),
  );
  const onclick = () => (row.name ? searchPackage(row.name) : selectRow(row));
  const onkeydown = (event) => event.key === "Enter" && onclick();
  return createElement("tr", { row, onclick, onkeydown, tabIndex: 0 }, cells);
}

function renderTable(rowCount = ROWS_PER_PAGE) {
  const columns = COLUMNS[state.tab];
  if (!columns.includes(state.sortColumn)) [state.sortColumn, state.isDescending] = [SELF, true];
  const { getKey } = state.sortColumn;
  const compareRows = (left, right) => (getKey(left) > getKey(right)) - (getKey(left) < getKey(right));
  const listedRows = rows[state.tab].filter(isRowListed);
  listedRows.sort(
    (left, right) => (state.isDescending ? -1 : 1) * compareRows(left, right) || right.total - left.total,
  );
  const head = createElement("thead", {}, createElement("tr", {}, columns.map(createHeaderCell)));
  const body = createElement(
    "tbody",
    {},
    listedRows.slice(0, rowCount).map((row) => createRowElement(row, columns)),
  );
  const onclick = () => renderTable(rowCount * 4);
  findElement("table").replaceChildren(
    ...flattenChildren([
      createElement("table", {}, head, body),
      listedRows.length === 0 && createElement("p", {}, "Nothing matches."),
      listedRows.length > rowCount &&
        createElement("button", { onclick }, `Show more (${listedRows.length - rowCount} hidden)`),
    ]),
  );
  if (rowCount === ROWS_PER_PAGE) findElement("table").scrollTop = 0;
  for (const tab of findElement("tabs").children) tab.ariaSelected = String(tab.value === state.tab);
  const isScoped = state.scope !== null && ["sites", "lines"].includes(state.tab);
  Object.assign(findElement("scope"), {
    hidden: !isScoped,
    textContent: `✕ in ${profile.functions[state.scope]?.name}`,
  });
  findElement("legend").hidden = isScoped;
  highlightRow();
}

function highlightRow() {
  for (const element of document.querySelectorAll("#table tbody tr")) {
    element.classList.toggle("selected", element.row === state.selection);
  }
}
