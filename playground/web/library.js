// The documents, the user's edits to them in this browser's storage, and links.

import LZString from "lz-string";

// Two playgrounds on one host keep their work apart.
const PREFIX = `minigrad:${location.pathname.replace(/index\.html$/, "")}:`;
const LINK = "link=";

export class Library {
  #unsaved = new Map(); // what storage has refused lasts as long as the page

  constructor(builtIn, onRefusal) {
    Object.assign(this, { builtIn, onRefusal });
  }

  read(key) {
    if (this.#unsaved.has(key)) return this.#unsaved.get(key);
    try {
      return JSON.parse(localStorage.getItem(PREFIX + key));
    } catch {
      return null;
    }
  }

  /** Writing null removes the key. */
  write(key, value) {
    try {
      if (value === null) localStorage.removeItem(PREFIX + key);
      else localStorage.setItem(PREFIX + key, JSON.stringify(value));
      this.#unsaved.delete(key);
    } catch {
      this.#unsaved.set(key, value);
      this.onRefusal();
    }
  }

  /** A link becomes a document of its own, so that opening one overwrites nothing. */
  get documents() {
    const linked = (this.read("links") ?? []).flatMap(({ number, origin, changes }) => {
      const original = this.builtIn.find((each) => each.id === origin);
      if (!original) return [];
      const cells = Object.fromEntries(Object.entries(original.cells).map(([name, text]) => [name, changes[name] ?? text]));
      return { ...original, id: `link-${number}`, title: `From a link (${number})`, number, origin, cells, results: null };
    });
    return [...this.builtIn, ...linked];
  }

  /** Each cell's text, as the user left it. */
  texts(doc) {
    const edits = this.read(`edits:${doc.id}`);
    return Object.entries(doc.cells).map(([name, text]) => edits?.[name] ?? text);
  }

  save(doc, texts) {
    const edits = changed(doc.cells, texts);
    this.write(`edits:${doc.id}`, Object.keys(edits).length ? edits : null);
  }

  remove(doc) {
    this.write("links", this.read("links").filter(({ number }) => number !== doc.number));
    this.write(`edits:${doc.id}`, null);
  }

  /** The code goes after the #, which a browser sends to no server. A program goes whole, and a lesson as its changes. */
  link(doc, texts) {
    const origin = this.builtIn.find((each) => each.id === (doc.origin ?? doc.id));
    const changes = doc.kind === "lesson" ? changed(origin.cells, texts) : { main: texts[0] };
    const packed = LZString.compressToEncodedURIComponent(JSON.stringify({ origin: origin.id, changes }));
    return new URL(`#${LINK}${packed}`, location.href).href;
  }

  /** The document that an address names, if any. Throws if it is a damaged link. */
  find(hash) {
    if (!hash.startsWith(LINK)) return this.documents.find((doc) => doc.id === hash);
    const { origin, changes } = JSON.parse(LZString.decompressFromEncodedURIComponent(decodeURIComponent(hash.slice(LINK.length))));
    if (!this.builtIn.some((doc) => doc.id === origin) || Object.values(changes).some((text) => typeof text !== "string")) {
      throw new Error("not a link of this playground");
    }
    const links = this.read("links") ?? [];
    const isSame = (link) => link.origin === origin && JSON.stringify(link.changes) === JSON.stringify(changes);
    let number = links.find((link) => isSame(link) && !this.read(`edits:link-${link.number}`))?.number;
    if (!number) {
      number = (links.at(-1)?.number ?? 0) + 1;
      this.write("links", [...links, { number, origin, changes }]);
    }
    return this.find(`link-${number}`);
  }
}

function changed(cells, texts) {
  return Object.fromEntries(Object.keys(cells).map((name, index) => [name, texts[index]]).filter(([name, text]) => text !== cells[name]));
}
