export interface HttpReply {
  status: number;
  text: string;
}

/** Sends one POST. The default uses `fetch`. */
export type Post = (url: string, headers: Record<string, string>, body: string) => Promise<HttpReply>;

export interface ApiOptions {
  /** Of the `/graphql` endpoint. */
  url: string;
  /** A buyer's JWT or the admin token. It is asked for each time, so it can be renewed. */
  bearer: () => string | Promise<string>;
  post?: Post;
}

/** A GraphQL error, or with the code NETWORK, no usable reply. */
export class RequestError extends Error {
  constructor(
    message: string,
    readonly code: string,
    readonly retryAfterMs?: number,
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
  extensions?: { code?: string; retryAfterMs?: number };
}

export const toRequestError = ({ message, extensions }: ErrorJson): RequestError =>
  new RequestError(message, extensions?.code ?? 'UNKNOWN', extensions?.retryAfterMs);

const postWithFetch: Post = async (url, headers, body) => {
  const response = await fetch(url, { method: 'POST', headers, body, signal: AbortSignal.timeout(15_000) });
  return { status: response.status, text: await response.text() };
};

/** Runs a query or mutation over HTTP and returns its data. */
export async function request<Data>(
  options: ApiOptions,
  query: string,
  variables: object = {},
): Promise<Data> {
  const headers = { 'content-type': 'application/json', authorization: `Bearer ${await options.bearer()}` };
  let reply: { data: Data; errors?: ErrorJson[] };
  try {
    const { status, text } = await (options.post ?? postWithFetch)(
      options.url,
      headers,
      JSON.stringify({ query, variables }),
    );
    // A 503 from Flashgate itself says, in its body, that nothing was done.
    if (status >= 500 && status !== 503) throw new Error(`HTTP ${status}`);
    reply = JSON.parse(text);
    // A gateway's own JSON, say.
    if (!reply.data && !reply.errors?.[0]) throw new Error(`HTTP ${status}`);
  } catch (error) {
    throw new RequestError(`No usable reply from ${options.url}: ${(error as Error).message}`, 'NETWORK');
  }
  if (reply.errors?.[0]) throw toRequestError(reply.errors[0]);
  return reply.data;
}

export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** Doubles with each try up to 5 s, with jitter so that a crowd does not retry in step. */
export const backOffMs = (tries: number): number =>
  Math.min(200 * 2 ** tries, 5000) * (0.5 + Math.random() / 2);
