// One open document: its editors and their outputs, side by side or, in the lesson, between its paragraphs.

import { Editor } from "./editor.js";
import { element } from "./element.js";
import { Output } from "./output.js";

const INVITATIONS = {
  code: "Press Run, and what the program prints and draws appears here.",
  engine: "Write your own autograd engine. “Check my engine” runs it on small programs, and compares each value and gradient with PyTorch’s answer.",
};

export class Sheet {
  constructor(doc, texts, { onEdit, onRun }) {
    this.doc = doc;
    const goTo = ({ cell, line }) => this.cells[cell].editor.goTo(line);
    this.cells = Object.keys(doc.cells).map((name, index) => ({
      editor: new Editor({ text: texts[index], label: doc.prose ? name : "Python code", onEdit, onRun: () => onRun(index) }),
      output: new Output(goTo),
    }));
    if (doc.prose) {
      const prose = doc.prose.map((innerHTML) => element("div", { className: "prose", innerHTML })); // from the build, never from a link
      const cells = this.cells.map((cell, index) => {
        cell.button = element("button", { onclick: () => onRun(index, true) });
        return element("div", { className: "cell" }, element("div", { className: "source" }, cell.editor.view.dom, cell.button), cell.output.dom);
      });
      this.dom = element("div", { className: "lesson" }, element("article", {}, prose.flatMap((part, index) => [part, cells[index]])));
    } else {
      const [{ editor, output }] = this.cells;
      output.dom.dataset.invitation = INVITATIONS[doc.kind];
      this.dom = element("div", { className: "split" }, editor.view.dom, output.dom);
    }
    this.showBuiltResults();
  }

  get texts() {
    return this.cells.map((cell) => cell.editor.text);
  }

  get isEdited() {
    return Object.values(this.doc.cells).some((text, index) => text !== this.cells[index].editor.text);
  }

  load(texts) {
    this.cells.forEach((cell, index) => cell.editor.load(texts[index]));
    this.dimStale();
  }

  /** The results that came with the page, as far down as the code is still the code that made them. */
  showBuiltResults() {
    const originals = Object.values(this.doc.cells), edited = this.texts.findIndex((text, index) => text !== originals[index]);
    const listen = this.listener(originals);
    for (const event of this.doc.results ?? []) {
      if (event.type === "cell" && event.cell === edited) break;
      listen(event);
    }
    this.finish();
  }

  /** Takes the events of one run of `texts`. Cells above the last keep their output if it is up to date. */
  listener(texts) {
    let cell, isQuiet;
    this.cells.forEach(({ editor }) => editor.mark(null));
    this.active = null;
    return (event) => {
      if (event.type === "cell") {
        const program = JSON.stringify(texts.slice(0, event.cell + 1));
        this.active = cell = this.cells[event.cell];
        isQuiet = cell.program === program && !cell.isUnfinished && event.cell < texts.length - 1;
        Object.assign(cell, { program, isUnfinished: false });
        if (isQuiet) return;
        if (this.doc.prose) cell.output.dom.style.minHeight = `${cell.output.dom.offsetHeight}px`; // so that the page does not jump
        cell.output.clear();
        this.dimStale();
      } else if (event.type === "error") {
        (this.active ??= this.cells[texts.length - 1]).output.add(event);
        const { editor } = this.cells[event.place?.cell] ?? {};
        if (editor?.text !== texts[event.place?.cell]) return; // edited meanwhile, so the line may have moved
        editor?.mark(event.place.line);
        if (!this.doc.prose) editor?.reveal(event.place.line);
      } else if (!isQuiet) cell?.output.add(event);
    };
  }

  finish(outcome = "finished") {
    if (this.active) this.active.isUnfinished = outcome !== "finished";
    if (outcome === "stopped") this.active?.output.add({ type: "remark", text: "Stopped." });
    for (const { output } of this.cells) {
      output.draw();
      output.dom.style.minHeight = "";
    }
    if (outcome === "finished" && this.active && !this.doc.prose && !this.active.output.dom.hasChildNodes()) {
      this.active.output.add({ type: "remark", text: "The program finished, and printed nothing." });
    }
    this.dimStale();
  }

  dimStale() {
    const { texts } = this;
    this.cells.forEach(({ output, program }, index) => {
      output.dom.classList.toggle("stale", Boolean(program) && program !== JSON.stringify(texts.slice(0, index + 1)));
    });
  }
}
