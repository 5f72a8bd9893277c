// Keeps the page current. The plugin renders every state of it, and this only puts each in place.

const root = document.documentElement;
const TYPING_PAUSE_MS = 200;
// The plugin sends a state every few seconds, so a longer silence is a connection that hangs.
const SILENCE_MS = 20_000;

/** @type {Record<string, Intl.DateTimeFormatOptions>} */
const FORMATS = {
  second: { hour: "2-digit", minute: "2-digit", second: "2-digit" },
  minute: { hour: "2-digit", minute: "2-digit" },
  weekday: { weekday: "short", hour: "2-digit", minute: "2-digit" },
  day: { month: "short", day: "numeric" },
  date: { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" },
};

/** @type {EventSource | undefined} */
let source;
/** @type {number | undefined} */
let timer;
/** @type {number | undefined} */
let watchdog;

/** @param {ParentNode} tree */
function localizeTimes(tree) {
  for (const element of tree.querySelectorAll("[data-time]")) {
    const time = new Date(Number(element.getAttribute("data-time")) * 1000);
    const format = FORMATS[element.getAttribute("data-format") ?? ""];
    element.textContent = time.toLocaleString("en-US", { ...format, hourCycle: "h23" });
  }
  tree.querySelector("#zone")?.replaceChildren(Intl.DateTimeFormat().resolvedOptions().timeZone);
}

/**
 * Nodes with the same key stand for the same thing, from one state to the next.
 * @param {Node} node
 */
function keyOf(node) {
  const identity = node instanceof Element ? (node.getAttribute("data-key") ?? node.id) : "";
  return `${node.nodeName} ${identity}`;
}

/**
 * Changes only what differs, so that focus, selection and half-typed text stay.
 * @param {Node} shown
 * @param {Node} wanted
 */
function update(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (!(shown instanceof Element && wanted instanceof Element)) {
    shown.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  updateChildren(shown, wanted);
}

/**
 * @param {Node} shown
 * @param {Node} wanted
 */
function updateChildren(shown, wanted) {
  const spare = [...shown.childNodes];
  const children = [...wanted.childNodes].map((child) => {
    const key = keyOf(child);
    const index = spare.findIndex((it) => keyOf(it) === key);
    const [match] = index < 0 ? [] : spare.splice(index, 1);
    if (match) update(match, child);
    return match ?? child;
  });
  for (const child of spare) child.remove();
  children.forEach((child, index) => {
    const present = shown.childNodes[index] ?? null;
    if (present !== child) shown.insertBefore(child, present);
  });
}

/** @param {MessageEvent<string>} event */
function show({ data }) {
  const template = document.createElement("template");
  template.innerHTML = data;
  localizeTimes(template.content);
  const focused = document.activeElement;
  const live = document.getElementById("live");
  if (live) updateChildren(live, template.content);
  // A row that moves loses the focus.
  if (focused instanceof HTMLElement && focused !== document.activeElement)
    focused.focus({ preventScroll: true });
  root.dataset.connection = "live";
  expectNews();
}

function expectNews() {
  clearTimeout(watchdog);
  watchdog = setTimeout(() => {
    root.dataset.connection = "lost";
    connect();
  }, SILENCE_MS);
}

/** A hidden tab lets go, since a browser allows only six connections to one host. */
function connect() {
  source?.close();
  clearTimeout(watchdog);
  if (document.hidden) return;
  expectNews();
  source = new EventSource(location.href);
  source.addEventListener("message", show);
  source.addEventListener("error", () => {
    root.dataset.connection = "lost";
  });
}

/** @param {HTMLFormElement} form */
function filter(form) {
  const address = new URL(form.action);
  for (const [name, value] of new FormData(form)) {
    if (value) address.searchParams.set(name, String(value));
  }
  history.replaceState(null, "", address);
  connect();
}

/** @param {Element} button */
async function copy(button) {
  const code = button.previousElementSibling;
  if (!code) return;
  // If the browser keeps the clipboard from us, the command is at least selected.
  getSelection()?.selectAllChildren(code);
  await navigator.clipboard.writeText(code.textContent ?? "");
  const toast = document.getElementById("toast");
  toast?.replaceChildren("Copied");
  setTimeout(() => toast?.replaceChildren(), 1500);
}

document.addEventListener("input", ({ target }) => {
  const form = target instanceof HTMLInputElement && target.type === "search" && target.form;
  clearTimeout(timer);
  if (form) timer = setTimeout(() => filter(form), TYPING_PAUSE_MS);
});
document.addEventListener("change", ({ target }) => {
  const form = target instanceof Element && target.closest("#filters");
  if (form instanceof HTMLFormElement) filter(form);
});
document.addEventListener("submit", (event) => {
  if (!(event.target instanceof HTMLFormElement && event.target.id === "filters")) return;
  event.preventDefault();
  filter(event.target);
});
document.addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.matches("button.copy")) void copy(target);
});
document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || event.target instanceof HTMLInputElement || !(search instanceof HTMLElement))
    return;
  event.preventDefault();
  search.focus();
});
document.addEventListener("visibilitychange", connect);
// Going back within the document can bring other filters, which the rows and the form must both follow.
addEventListener("popstate", () => {
  if (source && new URL(source.url).search !== location.search) location.reload();
});

root.dataset.connection = "opening";
localizeTimes(document);
connect();
