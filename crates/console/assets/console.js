// Every page works without this. It keeps figures live, copies, checks a filter as it is typed,
// and shows how far long work has come.

const REFRESH_MS = 2000;
const REFRESH_TIMEOUT_MS = 30000;
const TYPING_PAUSE_MS = 200;
const PROGRESS_MS = 250;

async function load(url, signal) {
  const response = await fetch(url, { signal });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error(response.statusText, { cause: page });
  return page;
}

// Changes only what differs, so that focus, a selection and animations carry on.
function morph(old, fresh) {
  // A control that has the focus must not turn into another row's.
  const aim = (node) => node.getAttribute?.("href") ?? node.getAttribute?.("action");
  if (old.nodeName !== fresh.nodeName || aim(old) !== aim(fresh)) return old.replaceWith(fresh);
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const [had, has] = [[...old.childNodes], [...fresh.childNodes]];
  has.forEach((child, at) => (had[at] ? morph(had[at], child) : old.append(child)));
  had.slice(has.length).forEach((child) => child.remove());
}

// Rows come, go and change places, so the focus is put back on the same control, or else in its row.
function morphKeepingFocus(region, fresh) {
  const identity = (node) =>
    [node.getAttribute("href"), node.form?.getAttribute("action"), node.ariaLabel].join(" ");
  const rowOf = (node) => node.closest("[data-key]")?.dataset.key;
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const [wanted, row] = focused ? [identity(focused), rowOf(focused)] : [];
  morph(region, fresh);
  if (!focused || (focused.isConnected && identity(focused) === wanted && rowOf(focused) === row)) return;
  const controls = [...region.querySelectorAll("a, button")];
  const inRow = controls.filter((control) => rowOf(control) === row);
  const same = inRow.find((control) => identity(control) === wanted);
  const next = same ?? (row && inRow[0]) ?? controls[0];
  next?.focus({ preventScroll: true });
}

// Shows the warnings of a fresh page, or else why there is none: the sign-in page and an error say.
function showWarnings(page, isFresh) {
  const shown = document.getElementById("warnings");
  if (isFresh) return morph(shown, page.getElementById("warnings"));
  const why = page?.getElementById("why-stale")?.content;
  const notice = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert" });
  notice.append(why ?? "This page has stopped updating: the server does not answer.");
  const warnings = shown.cloneNode();
  warnings.append(notice);
  morph(shown, warnings);
}

async function keepLive(region) {
  const stale = document.getElementById("stale");
  for (;;) {
    await new Promise((resume) => setTimeout(resume, REFRESH_MS));
    if (document.hidden) continue;
    const page = await load(location.href, AbortSignal.timeout(REFRESH_TIMEOUT_MS)).catch((error) => error.cause);
    const fresh = page?.getElementById(region.id);
    if (fresh) morphKeepingFocus(region, fresh);
    stale.hidden = Boolean(fresh);
    showWarnings(page, Boolean(fresh));
  }
}

async function copy(button) {
  const source = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  } catch {
    // Over plain HTTP a browser lends no clipboard.
    getSelection().selectAllChildren(source);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function checkAsTyped(editor) {
  const marks = document.getElementById("marks");
  const verdict = document.getElementById("filter-check");
  let timer;
  let pending;
  const check = async () => {
    const { signal } = (pending = new AbortController());
    const query = new URLSearchParams({ filter: editor.value });
    const answer = await load(`${editor.dataset.check}?${query}`, signal).catch(() => null);
    if (signal.aborted) return;
    if (!answer) {
      verdict.textContent = "The filter cannot be checked just now.";
      editor.ariaInvalid = null;
      return;
    }
    marks.replaceChildren(...answer.querySelector("[data-marks]").childNodes);
    marks.scrollTop = editor.scrollTop;
    verdict.replaceChildren(...answer.querySelector("[data-verdict]").childNodes);
    editor.ariaInvalid = String(marks.hasChildNodes());
  };
  editor.addEventListener("input", () => {
    pending?.abort();
    marks.replaceChildren();
    clearTimeout(timer);
    timer = setTimeout(check, TYPING_PAUSE_MS);
  });
  editor.addEventListener("scroll", () => (marks.scrollTop = editor.scrollTop));
  check();
}

// This page stays until the answer comes, and asks meanwhile how far the server has got.
function showProgress(form) {
  const name = Object.assign(document.createElement("input"), { type: "hidden", name: "progress" });
  const line = Object.assign(document.createElement("p"), { className: "waiting", role: "status" });
  let timer;
  const ask = async () => {
    const answer = await fetch(`${form.dataset.progress}?progress=${name.value}`).catch(() => null);
    if (answer?.status !== 200 || answer.redirected) return line.remove();
    const [part, ...words] = (await answer.text()).split(" ");
    line.replaceChildren(Object.assign(document.createElement("progress"), { value: part }), words.join(" "));
    form.append(line);
  };
  form.addEventListener("submit", () => {
    name.value = Math.random().toString(36).slice(2);
    form.append(name);
    clearInterval(timer);
    timer = setInterval(ask, PROGRESS_MS);
  });
  addEventListener("pagehide", () => clearInterval(timer));
}

document.querySelectorAll("[data-progress]").forEach(showProgress);
document.querySelectorAll("[data-live]").forEach(keepLive);
document.querySelectorAll("[data-check]").forEach(checkAsTyped);
document.addEventListener("click", (event) => {
  if (event.target.matches("[data-copy]")) copy(event.target);
});
