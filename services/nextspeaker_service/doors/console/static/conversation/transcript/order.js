// Where entries go in a transcript. From the top: what is settled, replies that are under way, posts
// that those may not have heard, and queued posts.

export class ReadingOrder {
  settled = [];
  members = []; // in the listed order, while a group has the floor
  #replies = new Map(); // by speaker: a preview, or a member's whole reply before the join
  #late = [];
  #queue = []; // of a speaker and an entry
  #posts = []; // that the next reply may not have heard

  /** All that follows what is settled. */
  get unsettled() {
    const place = ([speaker]) => this.members.indexOf(speaker);
    const replies = [...this.#replies].sort((one, other) => place(one) - place(other));
    return [...replies.map(([, entry]) => entry), ...this.#late, ...this.#queue.map((it) => it.entry)];
  }

  append(entry) {
    this.settled.push(entry);
    return entry;
  }

  replyOf(speaker) {
    return this.#replies.get(speaker);
  }

  showReply(speaker, entry) {
    this.#replies.set(speaker, entry);
  }

  dropReplies(isOver) {
    for (const [speaker, entry] of this.#replies) {
      if (isOver(entry, speaker)) this.#replies.delete(speaker);
    }
    if (!this.#isUnderWay) this.#settleLatePosts();
  }

  enqueue(speaker, entry) {
    this.#queue.push({ speaker, entry });
  }

  /** A queued post, or a member's reply, becomes a message under its speaker's new name. */
  rename(renamed) {
    for (const post of this.#queue) post.speaker = renamed(post.speaker);
    this.#replies = new Map([...this.#replies].map(([speaker, entry]) => [renamed(speaker), entry]));
    this.members = this.members.map(renamed);
  }

  addMessage(entry) {
    const { speaker, turn, queued_posts = 0, unheard_from } = entry.body;
    const taken = this.#queue.filter((it) => it.speaker === speaker).slice(0, queued_posts);
    this.#queue = this.#queue.filter((it) => !taken.includes(it));
    if (!turn) {
      this.#posts.push(entry);
      (this.#isUnderWay ? this.#late : this.settled).push(entry);
      return;
    }
    this.dropReplies((it) => it.body.turn <= turn);
    this.#settleLatePosts();
    this.append(entry);
    this.#posts = this.#posts.filter((it) => unheard_from && it.seq >= Number(unheard_from));
    for (const post of this.#posts) this.append(...this.settled.splice(this.settled.lastIndexOf(post), 1));
  }

  get #isUnderWay() {
    return this.#replies.size > 0 || this.members.length > 0;
  }

  #settleLatePosts() {
    this.settled.push(...this.#late.splice(0));
  }
}
