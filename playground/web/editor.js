// CodeMirror, set up for Python, with a mark for the line that failed.

import { indentWithTab, isolateHistory } from "@codemirror/commands";
import { python } from "@codemirror/lang-python";
import { bracketMatching, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { Prec, StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView, keymap, lineNumbers } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { minimalSetup } from "codemirror";

const markAt = StateEffect.define();
const failedLine = StateField.define({
  create: () => Decoration.none,
  update(marks, { effects, docChanged }) {
    const mark = effects.find((effect) => effect.is(markAt));
    if (mark?.value != null) return Decoration.set(Decoration.line({ class: "failed" }).range(mark.value));
    return mark || docChanged ? Decoration.none : marks;
  },
  provide: (field) => EditorView.decorations.from(field),
});

export class Editor {
  constructor({ text, label, onEdit, onRun }) {
    const run = () => (onRun(), true);
    this.view = new EditorView({
      doc: text,
      extensions: [
        Prec.highest(keymap.of([{ key: "Mod-Enter", run }, { key: "Shift-Enter", run }])),
        minimalSetup,
        keymap.of([indentWithTab]),
        lineNumbers(),
        bracketMatching(),
        indentOnInput(),
        indentUnit.of("    "),
        python(),
        syntaxHighlighting(classHighlighter),
        failedLine,
        EditorView.contentAttributes.of({ "aria-label": `${label}. Press Escape, then Tab, to leave.` }),
        EditorView.updateListener.of((update) => update.docChanged && !this.isLoading && onEdit()),
      ],
    });
  }

  get text() {
    return this.view.state.doc.toString();
  }

  /** Replace the text. That is no edit of the user's, but they can undo it. */
  load(text) {
    if (text === this.text) return;
    this.isLoading = true;
    this.view.dispatch({ changes: { from: 0, to: this.view.state.doc.length, insert: text }, annotations: isolateHistory.of("full") });
    this.isLoading = false;
  }

  mark(line) {
    this.view.dispatch({ effects: markAt.of(line ? this.#start(line) : null) });
  }

  reveal(line) {
    this.view.dispatch({ effects: EditorView.scrollIntoView(this.#start(line), { yMargin: 60 }) });
  }

  goTo(line) {
    this.view.dispatch({ selection: { anchor: this.#start(line) } });
    this.view.focus();
    this.reveal(line);
  }

  #start(line) {
    const { doc } = this.view.state;
    return doc.line(Math.min(line, doc.lines)).from;
  }
}
