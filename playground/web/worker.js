// Python's thread. It is handed the downloaded files, and then one request at a time.

// A program can print far faster than a page can listen, so each event costs its sender some time.
let busyUntil = 0;
function send(event) {
  busyUntil = Math.max(busyUntil, performance.now() - 100) + (event.text === undefined || event.svg ? 20 : 0.1 + event.text.length / 5000);
  postMessage(event);
  while (performance.now() < busyUntil);
}

async function start({ base, files }) {
  const network = fetch;
  globalThis.fetch = async (url, options) => {
    const file = files[String(url).replace(base, "")];
    return file ? new Response(file) : network(url, options);
  };
  const { loadPyodide } = await import(URL.createObjectURL(files["pyodide.mjs"]));
  const { default: createPyodideModule } = await import(URL.createObjectURL(files["pyodide.asm.mjs"]));
  const pyodide = await loadPyodide({ indexURL: base, createPyodideModule });
  const wheels = Object.keys(files).filter((name) => name.endsWith(".whl"));
  await pyodide.loadPackage(wheels.map((name) => base + name), { messageCallback() {} });
  pyodide.unpackArchive(await files["minigrad.zip"].arrayBuffer(), "zip", { extractDir: "/playground" });
  const program = `
    import json, sys
    sys.path.append("/playground")
    import numpy
    sys.dont_write_bytecode = False  # each run imports minigrad anew
    from playground.session import Session
    session = Session(lambda event: send(json.dumps(event)))
    lambda method, args: getattr(session, method)(*json.loads(args))
  `;
  return pyodide.runPython(program, { globals: pyodide.toPy({ send: (text) => send(JSON.parse(text)) }) });
}

let call;
onmessage = async ({ data }) => {
  try {
    if (call) return postMessage({ type: "done", ok: call(data.method, JSON.stringify(data.args)) });
    call = await start(data);
    postMessage({ type: "ready" });
  } catch (error) {
    postMessage({ type: "crash", message: String(error.message ?? error).trim().split("\n").pop() });
  }
};
