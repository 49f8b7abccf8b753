// The profile, and helpers that build elements. Text from the profile is only ever added as text nodes.

const [profile, shortPaths] = JSON.parse(document.getElementById("data").textContent);

function findElement(id) {
  return document.getElementById(id);
}

/** `children` may have strings, nested arrays, and null or false for an omitted child. */
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...flattenChildren(children));
  return element;
}

function flattenChildren(children) {
  return children.flat(Infinity).filter((child) => child !== null && child !== undefined && child !== false);
}

/** Returns `text` in pieces, with a line break opportunity after each separator of a name or a path. */
function allowBreaks(text) {
  return text
    .split(/(?<=[./(_])(?=[a-zA-Z<])/)
    .flatMap((piece, index) => (index > 0 ? [createElement("wbr"), piece] : [piece]));
}

function formatPercent(share) {
  return `${(100 * share).toFixed(1)}%`;
}

function formatSentence(text) {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

function formatLocation(file, line) {
  const path = Object.hasOwn(shortPaths, file) ? shortPaths[file] : file;
  return line ? `${path}:${line}` : path;
}

function isPython(definition) {
  return definition.origin !== "native" && definition.origin !== "runtime";
}

function formatFunctionLocation(definition) {
  return isPython(definition) ? formatLocation(definition.file, definition.line) : definition.module;
}

/** Returns the name of the top-level package that a function belongs to. */
function getPackage(definition) {
  return definition.module.split(".")[0] || `(${isPython(definition) ? "generated" : definition.origin})`;
}

/** Returns the name of a function, or that of the module if it is a module's body. */
function formatName(definition) {
  return definition.name === "<module>" && definition.module ? `<module ${definition.module}>` : definition.name;
}

function getSourceLine(file, line) {
  return profile.sources[file]?.[line];
}
