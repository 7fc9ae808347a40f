import type { Socket } from 'node:net';
import { type Response, rawUnavailable } from './http-io.js';
import type { Origins } from './origins.js';

const REQUEST_LINE = 'POST /graphql HTTP/1.1\r\n';
const HEADERS = /\r\n(?:content-length: (\d{1,6})|authorization: ([^\r]*)|origin: ([^\r]*))(?=\r\n)/gi;
/** Whatever changes how a message is framed, or what becomes of its connection. */
const UNUSUAL =
  /transfer-encoding|\n(?:upgrade|expect|connection:.*close|content-length[\s\S]*\ncontent-length)/i;

interface PlainPost {
  authorization?: string;
  origin?: string;
  body: string;
  end: number;
}

/** The request at `start`, if it is all there and leaves no doubt about where it ends. */
function plainPostAt(text: string, start: number): PlainPost | undefined {
  const bodyStart = text.startsWith(REQUEST_LINE, start) ? text.indexOf('\r\n\r\n', start) + 4 : 0;
  if (bodyStart <= start + REQUEST_LINE.length) return undefined;
  const head = text.slice(start, bodyStart);
  if (UNUSUAL.test(head)) return undefined;
  const post: PlainPost = { authorization: undefined, origin: undefined, body: '', end: Number.NaN };
  for (let match = HEADERS.exec(head); match; match = HEADERS.exec(head)) {
    if (match[1]) post.end = bodyStart + Number(match[1]);
    post.authorization ??= match[2];
    post.origin ??= match[3];
  }
  if (!(post.end <= text.length)) return undefined;
  post.body = text.slice(bodyStart, post.end);
  return post;
}

interface Watch {
  /** Of the last request that node:http parsed, unless it has been given more bytes since. */
  response?: Response;
  stop(): void;
}

/**
 * Refuses a flood before node:http parses it, for a third of the cost. It stands in front of connections
 * that have been turned away once, and passes on untouched all that it does not refuse.
 */
export class BrushOff {
  private readonly watches = new WeakMap<Socket, Watch>();

  constructor(
    private readonly origins: Origins,
    /** Whether the entrance turns this request away. */
    private readonly refuses: (authorization: string | undefined, body: string) => boolean,
  ) {}

  watch(socket: Socket): void {
    if (this.watches.has(socket)) return;
    const [parse] = socket.listeners('data') as ((chunk: Buffer) => void)[];
    if (!parse) return;
    const screen = (chunk: Buffer): void => {
      const { response } = watch;
      const isIdle = response?.req.complete && response.writableFinished && socket.writableLength === 0;
      const refusedBytes = isIdle ? this.refuseFrom(socket, chunk.toString('latin1')) : 0;
      if (refusedBytes === chunk.length) return;
      watch.response = undefined;
      parse(chunk.subarray(refusedBytes));
    };
    const watch: Watch = { stop: () => socket.off('data', screen) };
    this.watches.set(socket, watch);
    socket.on('data', screen).off('data', parse);
  }

  /** Must hear of every request that node:http has parsed. */
  note(response: Response): void {
    const watch = this.watches.get(response.req.socket);
    if (watch) watch.response = response;
  }

  /** For a connection that stops speaking HTTP. */
  release(socket: Socket): void {
    this.watches.get(socket)?.stop();
  }

  private refuseFrom(socket: Socket, text: string): number {
    let [end, replies] = [0, ''];
    for (let post = plainPostAt(text, 0); post; post = plainPostAt(text, end)) {
      if (!this.refuses(post.authorization, post.body)) break;
      replies += rawUnavailable(this.origins.headersFor(post.origin));
      end = post.end;
    }
    if (replies) socket.write(replies, 'latin1');
    return end;
  }
}
