// Where things go in a transcript. From the top: what is settled, replies that are under way, posts
// that those may not have heard, and queued posts.

export class ReadingOrder {
  // Each marks the end of its part. The queue ends with the log.
  #settled = new Comment();
  #underWay = new Comment();
  #late = new Comment();
  #log;
  #replies = new Map(); // by speaker
  #posts = []; // that the next reply may not have heard
  #queue = [];
  members = []; // in the listed order, while a group has the floor

  constructor(log) {
    this.#log = log;
    log.append(this.#settled, this.#underWay, this.#late);
  }

  append(element) {
    return this.#log.insertBefore(element, this.#settled);
  }

  replyOf(speaker) {
    return this.#replies.get(speaker);
  }

  /** A preview, or a member's whole reply before the join. */
  showReply(reply) {
    this.#replies.get(reply.speaker)?.element.remove();
    this.#replies.set(reply.speaker, reply);
    const later = this.members.slice(this.members.indexOf(reply.speaker) + 1);
    const next = later.map((it) => this.#replies.get(it)).find(Boolean);
    this.#log.insertBefore(reply.element, next?.element ?? this.#underWay);
  }

  dropReplies(isOver) {
    for (const { speaker, element } of [...this.#replies.values()].filter(isOver)) {
      element.remove();
      this.#replies.delete(speaker);
    }
    if (!this.#isUnderWay) this.#settleLatePosts();
  }

  enqueue(speaker, element) {
    this.#queue.push({ speaker, element: this.#log.appendChild(element) });
  }

  /** A queued post, or a member's reply, becomes a message under its speaker's new name. */
  rename(names) {
    const renamed = (speaker) => names.get(speaker) ?? speaker;
    const replies = [...this.#replies.values()];
    for (const it of [...this.#queue, ...replies]) it.speaker = renamed(it.speaker);
    this.#replies = new Map(replies.map((it) => [it.speaker, it]));
    this.members = this.members.map(renamed);
  }

  addMessage({ speaker, turn, queued_posts = 0, unheard_from }, seq, element) {
    const taken = this.#queue.filter((it) => it.speaker === speaker).slice(0, queued_posts);
    for (const post of taken) post.element.remove();
    this.#queue = this.#queue.filter((it) => !taken.includes(it));
    if (!turn) {
      this.#posts.push({ seq: Number(seq), element });
      this.#log.insertBefore(element, this.#isUnderWay ? this.#late : this.#settled);
      return;
    }
    this.dropReplies((it) => it.turn <= turn);
    this.#settleLatePosts();
    this.append(element);
    this.#posts = this.#posts.filter((it) => unheard_from && it.seq >= Number(unheard_from));
    for (const post of this.#posts) this.append(post.element);
  }

  get #isUnderWay() {
    return this.#replies.size || this.members.length;
  }

  #settleLatePosts() {
    while (this.#underWay.nextSibling !== this.#late) this.append(this.#underWay.nextSibling);
  }
}
