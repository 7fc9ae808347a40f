import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { normaliseAnswer, type SaleRecord } from '../catalog/index.js';
import type { ChallengeContent, StockedProvider } from './challenge-provider.js';
import { PuzzleStock } from './puzzle-stock.js';

/** Leaves out characters that look alike when they are distorted. */
const ALPHABET = 'ACDEFHJKLMNPRTUWXY34679';
const LENGTH = 5;
const PROMPT = `Type the ${LENGTH} characters in the picture.`;
/** The thread ends after this long without work, which frees its memory. */
const IDLE_MS = 10_000;

export const captchaText = (seed: Buffer): string =>
  Array.from({ length: LENGTH }, (_, i) => ALPHABET[seed.readUInt16BE(2 * i) % ALPHABET.length]).join('');

/** Characters in a picture. A worker thread draws them, so a rush of requests never stalls purchases. */
export class Captcha implements StockedProvider {
  readonly isForPeople = true;
  readonly stock = new PuzzleStock((seeds) => this.draw(seeds));
  private worker?: Worker;
  private idleTimer?: NodeJS.Timeout;

  async checkAnswer(_sale: SaleRecord, seed: Buffer, answer: string): Promise<boolean> {
    return normaliseAnswer(answer).replaceAll(' ', '') === captchaText(seed).toLowerCase();
  }

  async endThread(): Promise<void> {
    const { worker } = this;
    this.worker = undefined;
    clearTimeout(this.idleTimer);
    await worker?.terminate();
  }

  private async draw(seeds: Buffer[]): Promise<ChallengeContent[]> {
    clearTimeout(this.idleTimer);
    this.worker ??= new Worker(new URL('./captcha-worker.js', import.meta.url)).on('error', () => {
      this.worker = undefined;
    });
    this.worker.postMessage(seeds.map(captchaText));
    const [images] = (await once(this.worker, 'message')) as [string[]];
    this.idleTimer = setTimeout(() => this.endThread(), IDLE_MS).unref();
    return images.map((image) => ({ prompt: PROMPT, image }));
  }
}
