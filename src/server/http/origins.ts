/** All that a reply of the API varies by, on one line: of several, nginx 1.22 heeds only the last. */
const VARY = 'accept, authorization';
const ANY = ['access-control-allow-origin', '*', 'vary', VARY];
const NONE = ['vary', `origin, ${VARY}`];

/** Which web pages may call. With no list, any: there are no cookies, so a page can do only what its own token allows. */
export class Origins {
  constructor(private readonly allowed: string[]) {}

  /** A client that is not a browser sends no origin, and is always let in. */
  allows(origin: string | undefined): boolean {
    return origin === undefined || this.allowed.length === 0 || this.allowed.includes(origin);
  }

  headersFor(origin: string | undefined): string[] {
    if (this.allowed.length === 0) return ANY;
    return origin && this.allows(origin) ? ['access-control-allow-origin', origin, ...NONE] : NONE;
  }
}
