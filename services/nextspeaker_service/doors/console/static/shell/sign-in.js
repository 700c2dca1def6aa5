// Asking for a key or a token, and saying why the last one was not taken.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button, Field, Form, Problem } from "../ui/controls.js";
import { capitalised } from "../ui/formats.js";
import { html } from "../ui/html.js";

const ONE_WORD = "\\s*[!-~]+\\s*"; // as a header must be

function explained({ reason, message }) {
  switch (reason) {
    case "TOKEN_MISSING":
      return null;
    case "TOKEN_EXPIRED":
      return { message: "Your token has expired. Enter a new one, and what you were writing is kept." };
    case "SCOPE_MISSING":
      return { message: "That is a customer's token. Enter a token for staff, or an API key." };
    default:
      return { message: `${capitalised(message)}. Enter another key or token.` };
  }
}

export function SignIn({ refusal, onToken }) {
  const [token, setToken] = useState("");
  const form = useRef();
  useLayoutEffect(() => form.current.querySelector("input").focus(), []);
  return html`
    <main class="sign-in">
      <${Form} class="card stack" formRef=${form} onSubmit=${() => onToken(token.trim())}>
        <img src="console/icon.svg" alt="" />
        <h1>Sign in to nextspeaker</h1>
        <${Problem} error=${explained(refusal)} />
        <${Field} label="Key or token" type="password" autocomplete="off" required value=${token} onValue=${setToken}
          pattern=${ONE_WORD} title="A key is one word, with no quotes" hint="It is kept until this tab closes." />
        <${Button} type="submit" class="primary">Sign in<//>
        <p class="quiet">
          Staff get a token from whoever runs this server. To make a key, run <code>nextspeaker keys create</code>.
        </p>
      <//>
    </main>`;
}
