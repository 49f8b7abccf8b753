// The flame graph. Callers are above their callees, and a frame's width is its total time.

const FRAME_HEIGHT = 20;
const MIN_FRAME_SHARE = 0.002;

function createNode(parent, functionIndex) {
  return { parent, functionIndex, seconds: 0, children: new Map() };
}

/** Keeps the user's frames, their callees, and the frame by which each such call first enters a package. */
function foldLibraryFrames(frames) {
  const enteredPackages = new Set();
  return frames.filter(({ definition, packageName }, depth) => {
    if (definition.origin === "user") enteredPackages.clear();
    const isNewPackage = definition.origin === "library" && !enteredPackages.has(packageName);
    if (isNewPackage) enteredPackages.add(packageName);
    const isCalledByUser = depth === 0 || frames[depth - 1].definition.origin === "user";
    const isOverhead = definition.origin === "runtime" && depth === frames.length - 1;
    return definition.origin === "user" || isCalledByUser || isNewPackage || isOverhead;
  });
}

function buildFlameGraph(stacks, foldsLibraries) {
  const root = createNode(null, null);
  for (const { frames, seconds } of stacks) {
    let node = root;
    root.seconds += seconds;
    for (const frame of foldsLibraries ? foldLibraryFrames(frames) : frames) {
      if (!node.children.has(frame.function)) node.children.set(frame.function, createNode(node, frame.function));
      node = node.children.get(frame.function);
      node.seconds += seconds;
    }
  }
  return root;
}

function createFrameElement(node, depth, left, width) {
  const definition = profile.functions[node.functionIndex];
  const isLibrary =
    definition && isPython(definition) && definition.origin !== "user" && definition.name !== "<module>";
  const prefix = isLibrary && findElement("fold").checked ? `${getPackage(definition)}: ` : "";
  const name = definition ? prefix + formatName(definition) : "All";
  const element = createElement("button", { className: `frame ${definition?.origin ?? "runtime"}` });
  element.textContent = width > 0.025 ? name : "";
  element.title = [
    name,
    definition && formatFunctionLocation(definition),
    `${formatShare(node.seconds)}, ${node.seconds.toFixed(3)} s`,
    definition ? "Click to select, and double-click to zoom" : "Click to zoom out",
  ]
    .filter(Boolean)
    .join("\n");
  Object.assign(element.style, { top: `${depth * FRAME_HEIGHT}px`, left: `${100 * left}%`, width: `${100 * width}%` });
  element.functionIndex = node.functionIndex;
  element.onclick = () => (definition ? selectFrame(node.functionIndex) : zoomTo(node));
  element.ondblclick = () => zoomTo(node);
  return element;
}

/** Shows `zoomedNode` at full width, below its ancestors. */
function zoomTo(zoomedNode) {
  const canvas = createElement("div");
  const ancestors = [];
  for (let node = zoomedNode.parent; node; node = node.parent) ancestors.unshift(node);
  canvas.append(...ancestors.map((node, depth) => createFrameElement(node, depth, 0, 1)));
  let depthCount = 0;
  const pending = zoomedNode.seconds > 0 ? [[zoomedNode, ancestors.length, 0]] : [];
  for (const [node, depth, left] of pending) {
    canvas.append(createFrameElement(node, depth, left, node.seconds / zoomedNode.seconds));
    depthCount = depth + 1;
    let childLeft = left;
    for (const child of [...node.children.values()].sort((first, second) => second.seconds - first.seconds)) {
      if (child.seconds / zoomedNode.seconds < MIN_FRAME_SHARE) break;
      pending.push([child, depth + 1, childLeft]);
      childLeft += child.seconds / zoomedNode.seconds;
    }
  }
  canvas.style.height = `${depthCount * FRAME_HEIGHT}px`;
  findElement("flame-graph").replaceChildren(canvas);
  highlightFrames();
}

function highlightFrames() {
  for (const element of document.querySelectorAll(".frame")) {
    element.classList.toggle("selected", element.functionIndex === state.selection?.functionIndex);
    element.classList.toggle("match", state.matchingFunctions.has(element.functionIndex));
  }
}

/** Scrolls to the outermost frame that has `className`, unless it is already visible. */
function revealFrame(className) {
  const [graph, frame] = [findElement("flame-graph"), document.querySelector(`.frame.${className}`)];
  if (
    frame &&
    (frame.offsetTop < graph.scrollTop || frame.offsetTop + FRAME_HEIGHT > graph.scrollTop + graph.clientHeight)
  ) {
    graph.scrollTop = frame.offsetTop - FRAME_HEIGHT * Math.floor(graph.clientHeight / FRAME_HEIGHT / 2);
  }
}
