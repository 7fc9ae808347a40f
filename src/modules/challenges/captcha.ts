import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { normaliseAnswer, type SaleRecord } from '../catalog/index.js';
import type { ChallengeContent, ChallengeProvider } from './challenge-provider.js';
import type { ChallengeQuota } from './challenge-quota.js';
import { FairQueue } from './fair-queue.js';

/** Leaves out characters that look alike when they are distorted. */
const ALPHABET = 'ACDEFHJKLMNPRTUWXY34679';
const LENGTH = 5;

export const captchaText = (seed: Buffer): string =>
  Array.from({ length: LENGTH }, (_, i) => ALPHABET[seed.readUInt16BE(2 * i) % ALPHABET.length]).join('');

/** Characters in a picture. A worker thread draws them, so a rush of requests never stalls purchases. */
export class Captcha implements ChallengeProvider {
  readonly isForPeople = true;
  private worker?: Worker;
  private readonly drawings = new FairQueue<string, string>({
    maxBatch: 32,
    // A few seconds of drawing.
    maxQueue: 4000,
    run: (texts) => this.draw(texts),
  });

  constructor(readonly quota: ChallengeQuota) {}

  async createPuzzle(_sale: SaleRecord, seed: Buffer, issuedBefore = 0): Promise<ChallengeContent> {
    return {
      prompt: `Type the ${LENGTH} characters in the picture.`,
      image: await this.drawings.add(captchaText(seed), issuedBefore),
    };
  }

  async checkAnswer(_sale: SaleRecord, seed: Buffer, answer: string): Promise<boolean> {
    return normaliseAnswer(answer).replaceAll(' ', '') === captchaText(seed).toLowerCase();
  }

  async stop(): Promise<void> {
    await this.worker?.terminate();
  }

  private async draw(texts: string[]): Promise<string[]> {
    this.worker ??= new Worker(new URL('./captcha-worker.js', import.meta.url)).on('error', () => {
      this.worker = undefined;
    });
    this.worker.postMessage(texts);
    const [images] = await once(this.worker, 'message');
    return images as string[];
  }
}
