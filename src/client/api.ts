const TIMEOUT_MS = 15_000;

export interface HttpReply {
  status: number;
  text: string;
}

/** Sends one POST. The default uses `fetch`. */
export type Post = (url: string, headers: Record<string, string>, body: string) => Promise<HttpReply>;

export interface ApiOptions {
  /** The URL of the `/graphql` endpoint. */
  url: string;
  /** Returns a buyer's JWT or the admin token. It is called for each request, so it can renew the token. */
  bearer: () => string | Promise<string>;
  post?: Post;
}

/** A GraphQL error. The code NETWORK means that there was no usable reply. */
export class RequestError extends Error {
  constructor(
    message: string,
    readonly code: string,
    readonly retryAfterMs?: number,
    /** For BAD_USER_INPUT: the input at fault. */
    readonly field?: string,
  ) {
    super(message);
  }

  /** Whether the same call may succeed later. */
  get isPassing(): boolean {
    return ['NETWORK', 'UNAVAILABLE', 'RATE_LIMITED'].includes(this.code);
  }
}

export interface ErrorJson {
  message: string;
  extensions?: { code?: string; retryAfterMs?: number; field?: string };
}

export const toRequestError = ({ message, extensions }: ErrorJson): RequestError =>
  new RequestError(message, extensions?.code ?? 'UNKNOWN', extensions?.retryAfterMs, extensions?.field);

/** The text of an operation. `types` exists only at compile time. */
export type Operation<Data, Variables> = string & { readonly types?: (variables: Variables) => Data };

async function fetchText(url: string, init?: RequestInit): Promise<HttpReply> {
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), TIMEOUT_MS);
  try {
    const response = await fetch(url, { ...init, signal: timeout.signal });
    return { status: response.status, text: await response.text() };
  } finally {
    clearTimeout(timer);
  }
}

const postWithFetch: Post = (url, headers, body) => fetchText(url, { method: 'POST', headers, body });

export async function authorizationOf({ bearer }: ApiOptions): Promise<{ authorization?: string }> {
  const token = await bearer();
  return token ? { authorization: `Bearer ${token}` } : {};
}

async function dataOf<Data>(url: string, pending: Promise<HttpReply>): Promise<Data> {
  let reply: { data: Data; errors?: ErrorJson[] };
  try {
    const { status, text } = await pending;
    // A 503 from Flashgate itself says, in its body, that nothing was done.
    if (status >= 500 && status !== 503) throw new Error(`HTTP ${status}`);
    reply = JSON.parse(text);
    // JSON that is not a GraphQL reply, such as a gateway's error.
    if (!reply.data && !reply.errors?.[0]) throw new Error(`HTTP ${status}`);
  } catch (error) {
    throw new RequestError(`No usable reply from ${url}: ${(error as Error).message}`, 'NETWORK');
  }
  if (reply.errors?.[0]) throw toRequestError(reply.errors[0]);
  return reply.data;
}

/** Runs a query or mutation over HTTP and returns its data. */
export async function request<Data>(
  options: ApiOptions,
  query: string,
  variables: object = {},
): Promise<Data> {
  const { url, post = postWithFetch } = options;
  const headers = { 'content-type': 'application/json', ...(await authorizationOf(options)) };
  return dataOf(url, post(url, headers, JSON.stringify({ query, variables })));
}

/** `request`, with the types of a generated operation. */
export const run: <Data, Variables extends object>(
  options: ApiOptions,
  operation: Operation<Data, Variables>,
  variables: NoInfer<Variables>,
) => Promise<Data> = request;

/** Sends generated operations by one transport or another. */
export interface Runner {
  run<Data, Variables extends object>(
    operation: Operation<Data, Variables>,
    variables: NoInfer<Variables>,
  ): Promise<Data>;
}

export const httpRunner = (options: ApiOptions): Runner => ({
  run: (operation, variables) => run(options, operation, variables),
});

/** Sends a query by GET and without credentials, so that a CDN can answer it. */
export function runPublic<Data, Variables>(
  url: string,
  query: Operation<Data, Variables>,
  variables: NoInfer<Variables>,
): Promise<Data> {
  return dataOf(
    url,
    fetchText(`${url}?${new URLSearchParams({ query, variables: JSON.stringify(variables) })}`),
  );
}

export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** Doubles with each try up to 5 s, with jitter so that clients do not all retry at the same moment. */
export const backOffMs = (tries: number): number =>
  Math.min(200 * 2 ** tries, 5000) * (0.5 + Math.random() / 2);
