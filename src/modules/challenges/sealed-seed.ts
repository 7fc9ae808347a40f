import { type SaleKey, seedOf } from '../access/index.js';

/** Encrypts or decrypts a puzzle's seed, with a pad that is used for this one challenge. */
function mask(seed: Buffer, key: SaleKey, buyerId: string, nonce: string): Buffer {
  const pad = seedOf(key.derive('seal', buyerId, nonce));
  for (let i = 0; i < pad.length; i++) pad[i] = (pad[i] as number) ^ (seed[i] as number);
  return pad;
}

/** A puzzle that was made ahead has a random seed. Its challenge's id carries that seed, so any node can check the answer. */
export const sealSeed = (seed: Buffer, key: SaleKey, buyerId: string, nonce: string): string =>
  mask(seed, key, buyerId, nonce).toString('base64url');

export const unsealSeed = (sealed: string, key: SaleKey, buyerId: string, nonce: string): Buffer =>
  mask(Buffer.from(sealed, 'base64url'), key, buyerId, nonce);
