// What one cell has printed and drawn. A program's words stay text, and its pictures cannot reach the page.

import { element } from "./element.js";
import { scorecard } from "./scorecard.js";

const CHARACTERS = 100_000, LINES = 2000, BLOCKS = 60; // the most that is kept, from the end

const ending = (text) => text.slice(-CHARACTERS).split("\n").slice(-LINES).join("\n");

export class Output {
  dom = element("div", { className: "output", tabIndex: 0, role: "region", ariaLabel: "Output" });
  #blocks = [];
  #timer;

  constructor(goTo) {
    this.goTo = goTo;
  }

  clear() {
    this.#blocks = [];
    this.isCut = false;
    this.dom.replaceChildren();
  }

  add(event) {
    const last = this.#blocks.at(-1), isText = event.type === "out" || event.type === "err";
    if (isText && last?.type === event.type) last.text += event.text;
    else this.#blocks.push({ ...event, isText });
    this.#timer ??= setTimeout(() => this.draw(), 50);
  }

  draw() {
    const { dom } = this, wasAtEnd = dom.scrollHeight - dom.scrollTop - dom.clientHeight < 40;
    this.#timer = clearTimeout(this.#timer);
    for (const block of this.#blocks.splice(0, this.#blocks.length - BLOCKS)) {
      block.dom?.remove();
      this.isCut = true;
    }
    for (const block of this.#blocks) {
      block.dom ??= dom.appendChild(this.#made(block));
      if (!block.isText || block.drawn === block.text) continue;
      const kept = ending(block.text);
      this.isCut ||= kept.length < block.text.length;
      block.text = block.drawn = kept;
      block.dom.textContent = kept.replace(/^[^\n]*\r(?=[^\n])/gm, ""); // a progress line overwrites itself
    }
    if (this.isCut && !dom.querySelector(".cut")) dom.prepend(element("p", { className: "cut remark" }, "Earlier output was dropped."));
    const last = this.#blocks.at(-1);
    if (last?.type === "error" || (wasAtEnd && (last?.isText || last?.type === "remark"))) dom.scrollTop = dom.scrollHeight;
  }

  #made(block) {
    switch (block.type) {
      case "graph":
        return element("iframe", { title: "The backward pass, step by step", sandbox: "allow-scripts", srcdoc: block.html });
      case "image":
        return element("img", { alt: block.text, src: `data:image/svg+xml,${encodeURIComponent(block.svg.toWellFormed())}` });
      case "grade":
        return scorecard(block);
      case "remark":
        return element("p", { className: "remark" }, block.text);
      case "error":
        return element("div", { className: "error", role: "alert" },
          element("strong", {}, block.message),
          block.hint && element("p", {}, block.hint),
          block.trace && element("pre", {}, block.trace),
          block.place && element("button", { onclick: () => this.goTo(block.place) }, `Go to line ${block.place.line}`));
      default:
        return element("pre", { className: block.type === "err" ? "err" : "out" });
    }
  }
}
