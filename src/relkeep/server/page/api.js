// HTTP requests to the server, downloads, and reading of local files.

// Move the token from the URL fragment to session storage, so that it stays out of the history.
if (location.hash) {
  sessionStorage.token = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
}

// Sends a POST request if there is a `body`, and otherwise a GET request.
async function sendRequest(route, body) {
  const headers = { "Content-Type": "application/json" };
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(route, { headers, ...options }).catch(() => {
    throw new Error("The server does not respond. Is relkeep serve still running?");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `The server failed with status ${response.status}.`);
}

export async function fetchJson(route, body, query = {}) {
  const response = await sendRequest(`${route}?${new URLSearchParams(query)}`, body);
  return response.json();
}

export async function downloadFile(fileName, route, body) {
  const response = await sendRequest(route, body);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
}

export async function readTextFile(file) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
    return { id: file.name, text };
  } catch {
    throw new Error(`${file.name} is not UTF-8 text. Save it as UTF-8, and open it again.`);
  }
}
