// The report's data, and the only two ways in which the page makes elements. Strings become text nodes.

const data = JSON.parse(document.getElementById("data").textContent);

const byId = (id) => document.getElementById(id);
const phone = matchMedia("screen and (max-width: 760px)");

function html(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function button(className, onclick, ...children) {
  return Object.assign(html("button", className, ...children), { type: "button", onclick });
}

/** Text in which `backticks` mark code. */
function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? html("code", "", part) : part));
}

/** A path that gives up its folders first, so that the file's name stays in view. */
function path(className, text) {
  const cut = text.lastIndexOf("/");
  const parts = [html("span", "folder", text.slice(0, Math.max(cut, 0))), html("span", "file", text.slice(Math.max(cut, 0)))];
  return Object.assign(html("span", `path ${className}`, ...parts), { title: text });
}

function number(count) {
  return count.toLocaleString("en");
}

function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}
