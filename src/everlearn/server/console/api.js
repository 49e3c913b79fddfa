// Calls to the server, and the token that they may need.

import { $ } from "./dom.js";

let signingIn = null;

/** GET a route, or POST it an object or a file. */
export async function call(route, body) {
  const token = sessionStorage.getItem("token");
  const isJson = body && !(body instanceof Blob);
  const response = await fetch(`api/${route}`, {
    method: body ? "POST" : "GET",
    headers: { ...(isJson && { "Content-Type": "application/json" }), ...(token && { Authorization: `Bearer ${token}` }) },
    body: isJson ? JSON.stringify(body) : body,
  }).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  if (response.status === 401) {
    await (signingIn ??= askForToken(token));
    return call(route, body);
  }
  const answer = await response.json().catch(() => ({ message: `The server sent status ${response.status} and no JSON.` }));
  if (!response.ok) throw new Error(answer.message);
  return answer;
}

function askForToken(refused) {
  $("sign-in-hint").textContent = refused ? "That token is wrong. Try again." : "It is kept until you close this tab.";
  $("token").value = "";
  $("sign-in").showModal();
  return new Promise((resolve) => {
    $("sign-in").onclose = () => {
      sessionStorage.setItem("token", $("token").checkValidity() ? $("token").value : "");
      signingIn = null;
      resolve();
    };
  });
}
