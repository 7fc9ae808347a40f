import type { MaybePromise } from '../../infra/maybe-promise.js';

/** Lets a request share the answer of an identical one, by the same sender, while that is being worked out. */
export class SingleFlight<Request, Answer> {
  /** Each sender's latest only, so that a read never joins one from before their own write. */
  private readonly latest = new Map<string, { request?: Request; answer?: Promise<Answer> }>();

  constructor(
    private readonly areSame: (a: Request, b: Request) => boolean,
    private readonly work: (request: Request) => MaybePromise<Answer>,
  ) {}

  answer(sender: string, request: Request): MaybePromise<Answer> {
    const running = this.latest.get(sender);
    if (running?.answer && this.areSame(running.request as Request, request)) return running.answer;
    const answer = this.work(request);
    if (!(answer instanceof Promise)) return answer;
    const entry: { request?: Request; answer?: Promise<Answer> } = { request, answer };
    const forget = (): void => {
      if (this.latest.get(sender) === entry) this.latest.delete(sender);
      // A Map's outgrown tables keep their entries until a full collection, and with them every request.
      entry.request = entry.answer = undefined;
    };
    this.latest.set(sender, entry);
    answer.then(forget, forget);
    return answer;
  }
}
