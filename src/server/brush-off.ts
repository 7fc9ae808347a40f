import type { Socket } from 'node:net';
import { type Entrance, MIN_RETRY_MS } from '../entrance/entrance.js';
import type { HoldLength, Holds } from './holds.js';
import { type Response, rawUnavailable, sendUnavailable } from './http-io.js';
import type { Origins } from './origins.js';
import { type PlainPost, plainPostAt } from './plain-post.js';

/** A page may make a few different calls in a row, each before it has heard of the last one's refusal. */
const PARDONED_IN_A_ROW = 3;
/** Nobody who is merely impatient gets this far. */
const SCRIPT_IN_A_ROW = 10;

export interface BrushOffRules {
  origins: Origins;
  holds: Holds;
  entrance: Pick<Entrance, 'isShedding'>;
  /** Whether the entrance turns this request away. One that `isStale` has lost its chance to be let in. */
  refuses(post: PlainPost, isStale: boolean): boolean;
}

/** `pause` would go on reading until the stream's buffer is full. */
type Stoppable = Socket & { _handle?: { readStart(): void; readStop(): void } };

/**
 * Refuses one connection's requests under overload. Once it has stepped in front of node:http, it does so for a third
 * of the cost, and passes on untouched all that it does not refuse.
 *
 * Even then, a refusal's system calls cost a fifth of an order. So a client that keeps asking sooner than it was told to
 * is held: it waits for its next refusal, and is not read meanwhile.
 */
export class BrushOff {
  private parse?: (chunk: Buffer) => void;
  private listener?: (chunk: Buffer) => void;
  /** To the last request that node:http has parsed, until it is sent. */
  private awaited?: Response;
  /** What came behind that request. */
  private pipelined?: Buffer;
  /** Whether node:http has answered all that it was given. */
  private isIdle = true;
  /** Until node:http has parsed a request, it is counting the time for the first. */
  private isNew = true;
  private refusedAtMs = Number.NEGATIVE_INFINITY;
  private earlyInARow = 0;
  private owedRefusals = 0;
  private isHeld = false;
  private origin?: string;

  constructor(
    private readonly socket: Stoppable,
    private readonly rules: BrushOffRules,
    /** Not for a proxy, which would only open more connections, or keep other buyers waiting. */
    private readonly mayHold: boolean,
  ) {}

  /** Must hear of every request that node:http has parsed. */
  note(response: Response): void {
    this.awaited = response;
    this.isIdle = this.isNew = false;
    response.on('finish', () => this.awaited === response && this.finish(response));
  }

  /** For a request that node:http has parsed. */
  refuse(response: Response): void {
    const send = (): void => {
      this.refusedAtMs = performance.now();
      sendUnavailable(response);
    };
    const length = this.holdAfter(1);
    if (length && response === this.awaited && response.socket)
      return void this.rules.holds.add(length, send);
    send();
    // Replies to pipelined requests are too many to keep.
    if (length) this.hold(length);
  }

  stepIn(): void {
    // node:http can resume a socket that it has paused only while it still reads that socket itself.
    if (this.socket.isPaused()) return;
    this.parse = this.socket.listeners('data')[0] as typeof this.parse;
    if (!this.parse) return;
    this.listener = (chunk) => this.screen(chunk);
    this.socket.on('data', this.listener).off('data', this.parse);
  }

  /** For a connection that stops speaking HTTP. */
  stepAside(): void {
    if (this.listener) this.socket.off('data', this.listener);
  }

  /** Counts refusals that came together, and says for how long the client is now to be held, if at all. */
  private holdAfter(refusals: number): HoldLength | undefined {
    const isEarly = this.isHeld || performance.now() < this.refusedAtMs + MIN_RETRY_MS;
    this.earlyInARow = refusals + (isEarly ? this.earlyInARow : -1);
    if (!this.mayHold || this.earlyInARow <= PARDONED_IN_A_ROW) return undefined;
    return this.earlyInARow < SCRIPT_IN_A_ROW ? 'short' : 'long';
  }

  private finish({ req }: Response): void {
    const { pipelined } = this;
    this.awaited = this.pipelined = undefined;
    this.isIdle = req.complete;
    if (!pipelined) return;
    this.socket._handle?.readStart();
    this.socket.unshift(pipelined);
  }

  private screen(chunk: Buffer): void {
    if (this.awaited?.req.complete) {
      this.pipelined = this.pipelined ? Buffer.concat([this.pipelined, chunk]) : chunk;
      return void this.socket._handle?.readStop();
    }
    const text = this.isIdle && this.socket.writableLength === 0 ? chunk.toString('latin1') : '';
    let [start, refusals, post] = [0, 0, plainPostAt(text, 0)];
    while (post && !this.isNew && this.rules.refuses(post, this.isHeld || this.isOvertaken(post, text))) {
      refusals++;
      this.origin = post.origin;
      start = post.end;
      post = plainPostAt(text, start);
    }
    this.owedRefusals += refusals;
    const length = refusals > 0 && this.holdAfter(refusals);
    if (start < chunk.length) this.passOn(chunk, start, post?.end ?? chunk.length);
    else if (length) this.hold(length);
    else this.sendRefusals();
  }

  /** Served one after another, a connection's requests would wait ever longer. So under overload only its newest has a chance. */
  private isOvertaken({ end }: PlainPost, text: string): boolean {
    return end < text.length && this.rules.entrance.isShedding;
  }

  /** One request at a time, where its end is known, so that each that follows is screened in its turn. */
  private passOn(chunk: Buffer, start: number, end: number): void {
    this.sendRefusals();
    this.isIdle = false;
    this.parse?.(chunk.subarray(start, end));
    if (end < chunk.length) this.socket.unshift(chunk.subarray(end));
  }

  private hold(length: HoldLength): void {
    if (this.isHeld) return;
    this.isHeld = true;
    this.socket._handle?.readStop();
    this.rules.holds.add(length, () => {
      this.socket._handle?.readStart();
      // What has piled up is read first, so that one write answers it all.
      setImmediate(() => {
        this.isHeld = false;
        this.sendRefusals();
        this.refusedAtMs = performance.now();
      });
    });
  }

  private sendRefusals(): void {
    if (this.owedRefusals === 0) return;
    const reply = rawUnavailable(this.rules.origins.headersFor(this.origin));
    if (this.socket.writable) this.socket.write(reply.repeat(this.owedRefusals), 'latin1');
    this.origin = undefined;
    this.owedRefusals = 0;
    this.refusedAtMs = performance.now();
  }
}
