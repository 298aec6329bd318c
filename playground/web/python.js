// Downloads Python once, keeps it running in a worker, and replaces the worker to stop a program.

const base = new URL(".", import.meta.url).href;
const TYPES = { wasm: "application/wasm", mjs: "text/javascript", js: "text/javascript" };
const PATIENCE = 30_000; // milliseconds without a byte

export class Python {
  #files = {};
  #worker;
  #ready;
  #job;

  /** `report` hears of each state: downloading (with bytes), starting, ready, or failed (with advice). */
  constructor(sizes, report) {
    Object.assign(this, { sizes, report });
  }

  start() {
    this.#ready = this.#download().then(() => this.#spawn()).then(
      () => (this.report({ state: "ready" }), true),
      (error) => ((this.#ready = null), this.report({ state: "failed", advice: error.message }), false),
    );
  }

  /** Resolves to "finished", "error", "stopped", "crashed" or "unloaded". */
  call(method, args, listen) {
    if (!this.#ready) this.start();
    const outcome = new Promise((resolve) => (this.#job = { listen, resolve }));
    const job = this.#job;
    this.#ready.then((ready) => {
      if (this.#job !== job) return;
      if (!ready) return this.#finish("unloaded");
      job.sent = true;
      this.#worker.postMessage({ method, args });
    });
    return outcome;
  }

  // Only ending the thread stops every loop, and it needs no special headers from the host.
  stop(outcome = "stopped") {
    if (this.#job?.sent) {
      this.#worker.onmessage = null;
      this.#worker.terminate();
      this.start();
    }
    this.#finish(outcome);
  }

  #finish(outcome) {
    this.#job?.resolve(outcome);
    this.#job = null;
  }

  async #download() {
    if (!globalThis.WebAssembly) throw new Error("This browser has WebAssembly turned off. Turn it on, or use a current Chrome, Firefox or Safari.");
    const total = Object.values(this.sizes).reduce((sum, size) => sum + size);
    let loaded = Object.values(this.#files).reduce((sum, file) => sum + file.size, 0), timer;
    const stalled = new AbortController();
    const arrived = (bytes) => {
      clearTimeout(timer);
      timer = setTimeout(() => stalled.abort(new Error("the download stalled")), PATIENCE);
      this.report({ state: "downloading", loaded: (loaded += bytes), total });
    };
    const download = async (name) => {
      arrived(0);
      const response = await fetch(base + name, { signal: stalled.signal });
      if (!response.ok) throw new Error(`the server answered ${response.status} for ${name}`);
      const chunks = [], reader = response.body.getReader();
      for (let part; !(part = await reader.read()).done; arrived(part.value.length)) chunks.push(part.value);
      const file = new Blob(chunks, { type: TYPES[name.split(".").pop()] });
      if (file.size !== this.sizes[name]) throw new Error(`${name} arrived damaged`);
      this.#files[name] = file;
    };
    const results = await Promise.allSettled(Object.keys(this.sizes).filter((name) => !this.#files[name]).map(download));
    clearTimeout(timer);
    const failure = results.find((result) => result.reason)?.reason;
    if (failure) throw new Error(`Python could not be downloaded (${failure.message}). Check your connection and try again, or reload the page. Your work is saved.`);
  }

  #spawn() {
    this.report({ state: "starting" });
    return new Promise((resolve, reject) => {
      // A worker that is made from a blob inherits the page's security policy.
      const worker = (this.#worker = new Worker(URL.createObjectURL(this.#files["worker.js"]), { type: "module" }));
      const fail = ({ message = "no reason given" }) => {
        worker.terminate();
        reject(new Error(`Python could not start (${message}). Close other tabs and try again, or use a current Chrome, Firefox or Safari.`));
      };
      worker.onerror = fail;
      worker.onmessage = ({ data }) => {
        if (data.type !== "ready") return fail(data);
        worker.onerror = null;
        worker.onmessage = ({ data }) => this.#hear(data);
        resolve();
      };
      worker.postMessage({ base, files: this.#files });
    });
  }

  #hear(event) {
    if (event.type === "done") return this.#finish(event.ok ? "finished" : "error");
    if (event.type !== "crash") return this.#job?.listen(event);
    const hint = "It may have run out of memory or stack. Python starts afresh for your next run.";
    this.#job?.listen({ type: "error", message: `Python crashed: ${event.message}`, hint });
    this.stop("crashed");
  }
}
