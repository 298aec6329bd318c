// The page: which document is open, the toolbar, and notices.

import { documents, sizes } from "../../build/playground.json";
import { element } from "./element.js";
import { Library } from "./library.js";
import "./page.css";
import { Python } from "./python.js";
import { Sheet } from "./sheet.js";

const ui = Object.fromEntries([...document.querySelectorAll("[id]")].map((each) => [each.id, each]));
const RUN = { code: "Run", lesson: "Run all", engine: "Check my engine" };
const OUTCOMES = { error: "Ended with an error", stopped: "Stopped", crashed: "Python crashed" };

const sheets = new Map(), notices = new Map(), lastOfKind = {};
let sheet, running, loading = { state: "downloading" }, lastOutcome;

const library = new Library(documents, () =>
  notify("storage", "This browser is not saving your work. To keep it, press Share and keep the link.", { bad: true }));

const python = new Python(sizes, (news) => {
  loading = news;
  if (news.state === "failed") notify("python", news.advice, { bad: true, action: ["Try again", () => python.start()] });
  else dismiss("python");
  showState();
});

/** Show a notice in place of the last one on its topic. */
function notify(topic, text, { bad, action, extra } = {}) {
  dismiss(topic);
  const notice = element("div", { className: bad ? "notice bad" : "notice" },
    element("p", {}, text),
    extra,
    action && element("button", { onclick: () => (dismiss(topic), action[1]()) }, action[0]),
    element("button", { className: "close", ariaLabel: "Dismiss", onclick: () => dismiss(topic) }, "×"));
  notices.set(topic, ui.notices.appendChild(notice));
}

function dismiss(...topics) {
  for (const topic of topics) {
    if (notices.get(topic)?.contains(document.activeElement)) ui.run.focus();
    notices.get(topic)?.remove();
    notices.delete(topic);
  }
}

function showState() {
  const { state, loaded, total } = loading, megabytes = (bytes) => (bytes / 1e6).toFixed(1);
  const status = {
    downloading: "Downloading Python",
    starting: lastOutcome ? `${lastOutcome}. Restarting Python…` : "Starting Python…",
    failed: "Python did not load",
    ready: running ? "Running…" : (lastOutcome ?? "Ready"),
  }[state];
  if (ui.status.textContent !== status) ui.status.textContent = status;
  ui.amount.textContent = total ? `${megabytes(loaded)} of ${megabytes(total)} MB` : "";
  ui.progress.hidden = state === "failed" || (state === "ready" && !running);
  if (total) ui.progress.value = loaded / total;
  else ui.progress.removeAttribute("value");
  ui.run.textContent = running ? "Stop" : RUN[sheet.doc.kind];
  ui.run.classList.toggle("stop", Boolean(running));
  ui.reset.textContent = sheet.doc.origin && !sheet.isEdited ? "Remove" : "Reset";
  ui.reset.ariaDisabled = !sheet.doc.origin && !sheet.isEdited;
  sheet.cells.forEach(({ button }, index) => {
    if (button) button.textContent = running?.sheet === sheet && running.index === index ? "Stop" : "Run";
  });
}

/** Run the open document as far as a cell. Whatever was running stops, and a button that said Stop does no more. */
async function run(index = sheet.cells.length - 1, isButton = false) {
  const wasThis = running?.sheet === sheet && running.index === index, own = sheet;
  if (running) {
    python.stop();
    await running.ended;
    if (running || (wasThis && isButton)) return;
  }
  const texts = own.texts.slice(0, index + 1), listen = own.listener(texts);
  const request = own.doc.kind === "engine" ? ["grade", [texts[0], Number(ui.level.value)]] : ["run", [texts]];
  let started;
  dismiss("link", "document");
  lastOutcome = null;
  const ended = python.call(...request, (event) => ((started ??= performance.now()), listen(event))).then((outcome) => {
    own.finish(outcome);
    running = null;
    lastOutcome = outcome === "finished" ? `Finished in ${((performance.now() - started) / 1000).toFixed(1)} s` : OUTCOMES[outcome];
    showState();
    if (outcome === "error" || !own.doc.prose) own.active?.output.dom.scrollIntoView({ block: "nearest" });
  });
  running = { sheet: own, index, ended };
  showState();
}

function edited() {
  library.save(sheet.doc, sheet.texts);
  sheet.dimStale();
  dismiss("document");
  showState();
}

function open(doc) {
  if (sheet) sheet.scrolled = sheet.dom.scrollTop;
  if (!sheets.has(doc.id)) sheets.set(doc.id, new Sheet(doc, library.texts(doc), { onEdit: edited, onRun: run }));
  sheet = sheets.get(doc.id);
  document.querySelector("main").replaceChildren(sheet.dom);
  sheet.dom.scrollTop = sheet.scrolled ?? 0;
  document.body.dataset.kind = doc.kind;
  document.title = `${doc.title} · minigrad playground`;
  history.replaceState(null, "", `#${doc.id}`);
  lastOfKind[doc.kind] = doc.id;
  library.write("open", doc.id);

  const all = library.documents, ofKind = (kind) => all.filter((each) => each.kind === kind);
  for (const tab of document.querySelectorAll("nav a")) {
    const choices = ofKind(tab.dataset.kind);
    tab.hash = (choices.find((each) => each.id === lastOfKind[each.kind]) ?? choices[0]).id;
    tab.ariaCurrent = tab.dataset.kind === doc.kind ? "page" : null;
  }
  ui.picker.replaceChildren(...ofKind(doc.kind).map(({ title, id }) => new Option(title, id, false, id === doc.id)));
  ui.picker.hidden = ui.picker.length < 2;
  ui.level.hidden = doc.kind !== "engine";
  dismiss("link", "document");
  if (doc.origin && !sheet.cells[0].program) notify("link", "This code came from a link, and has not run. Read it before you run it. Your own work is untouched.");
  if (!running) lastOutcome = null;
  showState();
}

function follow() {
  const hash = location.hash.slice(1);
  let doc, problem;
  try {
    doc = library.find(hash);
    if (hash && !doc) problem = "That address names nothing in this browser. To pass code on, use the link that Share gives.";
  } catch {
    problem = "That link is damaged, perhaps cut short. Ask for it again.";
  }
  open(doc ?? sheet?.doc ?? library.find(library.read("open") ?? "") ?? documents[0]);
  if (problem) notify("link", problem, { bad: true });
}

ui.run.onclick = () => (running ? python.stop() : run());
ui.picker.onchange = () => (location.hash = ui.picker.value);
ui.level.value = library.read("level") ?? 1;
ui.level.onchange = () => library.write("level", ui.level.value);

ui.reset.onclick = () => {
  const { doc, texts } = sheet;
  if (sheet.isEdited) {
    const replace = (texts) => (sheet.load(texts), edited());
    replace(Object.values(doc.cells));
    if (!running) sheet.showBuiltResults();
    notify("document", "The original code is back.", { action: ["Undo", () => replace(texts)] });
  } else if (doc.origin) {
    const link = library.link(doc, texts);
    library.remove(doc);
    sheets.delete(doc.id);
    open(documents.find((each) => each.kind === doc.kind));
    notify("document", "The code from that link is removed.", { action: ["Undo", () => (location.href = link)] });
  }
};

ui.share.onclick = async () => {
  const value = library.link(sheet.doc, sheet.texts);
  const field = element("input", { value, readOnly: true, ariaLabel: "Link", onfocus: () => field.select() });
  // There is no clipboard on plain http, and the user may refuse it.
  const isCopied = await navigator.clipboard?.writeText(value).then(() => true, () => false);
  notify("document", isCopied ? "Link copied. It holds your code." : "Copy this link. It holds your code.", { extra: field });
  if (!isCopied) field.focus();
};

addEventListener("keydown", (event) => {
  if (event.defaultPrevented || !(event.ctrlKey || event.metaKey)) return;
  if (event.key === "Enter") run();
  else if (event.key === ".") python.stop();
  else return;
  event.preventDefault();
});
addEventListener("hashchange", follow);
// Another tab has saved. Take its edits, so that the next keystroke here does not overwrite them.
addEventListener("storage", () => {
  for (const each of sheets.values()) each.load(library.texts(each.doc));
  showState();
});

follow();
python.start();
