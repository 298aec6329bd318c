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
    return new Promise((resolve) => this.#submit({ request: { method, args }, listen, resolve }));
  }

  async #submit(job) {
    this.#job = job;
    const isReady = await this.#ready;
    if (this.#job !== job) return;
    if (!isReady) return this.#finish("unloaded");
    job.isSent = true;
    this.#worker.postMessage(job.request);
  }

  // Only ending the thread stops every loop, and it needs no special headers from the host.
  stop(outcome = "stopped") {
    if (this.#job?.isSent) this.#restart();
    this.#finish(outcome);
  }

  #restart() {
    this.#worker.onmessage = null;
    this.#worker.terminate();
    this.start();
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
    if (failure) throw new Error(`Python could not be downloaded (${failure.message}). Check your connection, then try again or reload.`);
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
    const job = this.#job;
    if (!job) return;
    if (event.type === "done") return this.#finish(event.ok ? "finished" : "error");
    if (event.type !== "crash") {
      job.hasBegun = true;
      return job.listen(event);
    }
    if (!job.hasBegun) {
      // What crashed was freeing the last program's objects, so this program gets a second try.
      this.#restart();
      return this.#submit({ ...job, isSent: false, hasBegun: true });
    }
    const hint = "It may have run out of memory, or of stack, as when a module calls itself without end. Python starts afresh for your next run.";
    job.listen({ type: "error", message: `Python crashed: ${event.message}`, hint });
    this.stop("crashed");
  }
}
