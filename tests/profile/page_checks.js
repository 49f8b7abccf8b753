// Uses the report as a reader would, and replaces the document's body with the result. `page.rs` appends it to the page.

function check(condition, description) {
  if (!condition) throw new Error(`failed: ${description}`);
}

function findAll(selector) {
  return [...document.querySelectorAll(selector)];
}

function search(text) {
  document.getElementById("search").value = text;
  document.getElementById("search").dispatchEvent(new Event("input"));
}

function checkLayout(context) {
  const { scrollWidth, clientWidth } = document.documentElement;
  check(scrollWidth <= clientWidth, `${context}: the page does not scroll sideways`);
  const table = document.getElementById("table");
  const right = table.getBoundingClientRect().left + table.clientWidth;
  check(table.clientHeight >= 120, `${context}: the table is visible`);
  for (const cell of findAll("#table th, #table td")) {
    const isVisible = cell.scrollWidth <= cell.clientWidth && cell.getBoundingClientRect().right <= right;
    check(isVisible, `${context}: the cell "${cell.textContent}" is not clipped`);
  }
  for (const cell of findAll("#table th").filter((cell) => /Expression|Source|Function/.test(cell.textContent))) {
    check(cell.clientWidth >= 200, `${context}: the column ${cell.textContent} is wide enough`);
  }
  for (const element of findAll("#toolbar, #table-bar, #details, .finding")) {
    check(element.scrollWidth <= element.clientWidth, `${context}: ${element.id || element.className} is not clipped`);
  }
}

function checkPage() {
  check(innerWidth === 1280 && innerHeight <= 800, `the window is ${innerWidth} by ${innerHeight}`);
  check(findAll(".finding").length > 0, "there are findings");
  for (const tab of findAll("#tabs button").reverse()) {
    tab.click();
    check(findAll("#table tbody tr").length > 0, `the tab ${tab.textContent} has rows`);
    checkLayout(tab.textContent);
  }

  search("RESOLVE_21_lookups");
  check(findAll("#table tbody tr").length === 3, "the search finds the three sites of one function");
  check(findAll(".frame.match").length === 1, "the search highlights its frame");
  check(/^\d+\.\d% matches$/.test(document.getElementById("matches").textContent), "the search has a share");
  search("");

  findAll(".frame")
    .find((frame) => frame.title.includes("resolve_21_"))
    .click();
  const rowTexts = findAll("#table tbody tr").map((row) => row.textContent);
  check(rowTexts.length === 3 && rowTexts.every((text) => text.includes("render_21(")), "a frame selects its sites");
  check(findAll("#details .listing")[0].textContent.includes('render_21("<\/script><img'), "a frame shows its source");
  checkLayout("a selected frame");

  findAll(".frame")
    .find((frame) => frame.title.startsWith("count_tags"))
    .click();
  const [source, machineCode] = findAll("#details .listing");
  check(source.textContent.includes("# <\/script><img src=x"), "markup in the source is text");
  check(machineCode.querySelector(".selected"), "the machine code of the hottest line is marked");
  check(document.images.length === 0 && document.title === "Gantry profile", "markup creates no element");

  const frameCount = findAll(".frame").length;
  document.getElementById("fold").click();
  check(findAll(".frame").length > frameCount, "unfolding shows the libraries' frames");
  const frame = findAll(".frame").find((frame) => frame.title.includes("resolve_30_"));
  frame.dispatchEvent(new Event("dblclick"));
  check(findAll(".frame").find((other) => other.title === frame.title).style.width === "100%", "a double click zooms");
}

{
  const errors = [];
  addEventListener("error", (event) => errors.push(event.message));
  try {
    checkPage();
  } catch (error) {
    errors.push(error.stack);
  }
  document.head.replaceChildren();
  document.body.textContent = errors.join("\n") || "all checks passed";
}
