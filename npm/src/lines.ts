// What to do to a forwarded request and its reply: the lines of `crates/js/src/lines.rs`.

import type { Caller } from "./types";

export interface Edit {
  /** Set, set as a default, append or remove. */
  operation: "s" | "d" | "a" | "r";
  /** In lower case for a request. */
  name: string;
  value: string;
}

/**
 * The name that each edit of the last request had, which is nearly always this one's too. Used again, it is a
 * string that objects already know as a key.
 */
const lastNames: string[] = [];
const MAX_LAST_NAMES = 16;

export class Lines {
  #at = 0;
  #editsRead = 0;

  constructor(private readonly text: string) {}

  edits(): Edit[] {
    const edits: Edit[] = [];
    for (;;) {
      const operation = this.text[this.#at++] as Edit["operation"] | "\n" | undefined;
      if (operation === "\n" || operation === undefined) return edits;
      edits.push({ operation, name: this.#name(), value: this.#line() });
    }
  }

  caller(): Caller | null {
    if (this.#at >= this.text.length) return null;
    return { org: this.#line() || null, key: this.#line(), plan: this.text.slice(this.#at) || null };
  }

  #name(): string {
    const index = this.#editsRead++;
    const last = lastNames[index] ?? "";
    if (this.text[this.#at + last.length] === "\n" && this.text.startsWith(last, this.#at)) {
      this.#at += last.length + 1;
      return last;
    }
    const name = this.#line();
    if (index < MAX_LAST_NAMES) lastNames[index] = name;
    return name;
  }

  #line(): string {
    const start = this.#at;
    this.#at = this.text.indexOf("\n", start) + 1;
    return this.text.slice(start, this.#at - 1);
  }
}
