const REQUEST_LINE = 'POST /graphql HTTP/1.1\r\n';
const HEADERS = /\r\n(?:content-length: (\d{1,6})|authorization: ([^\r]*)|origin: ([^\r]*))(?=\r\n)/gi;
/** Whatever changes how a message is framed, or what becomes of its connection. */
const UNUSUAL =
  /transfer-encoding|\n(?:upgrade|expect|connection:.*close|content-length[\s\S]*\ncontent-length)/i;

export interface PlainPost {
  authorization?: string;
  origin?: string;
  body: string;
  end: number;
}

/** The request at `start`, if it is all there and leaves no doubt about where it ends. */
export function plainPostAt(text: string, start: number): PlainPost | undefined {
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
