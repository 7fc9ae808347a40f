import { createHash, timingSafeEqual, webcrypto } from 'node:crypto';
import { errors, jwtVerify } from 'jose';
import { LRUCache } from 'lru-cache';
import type { Viewer } from '../api/context.js';
import { isBuyerId } from '../api/input.js';
import type { Clock } from '../platform/clock.js';
import type { Config } from '../platform/config.js';

const ANONYMOUS: Viewer = { role: 'public' };

const stranger = (problem: string): Viewer => ({ role: 'public', problem });
const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

/** Turns an Authorization value into a viewer. Bad credentials fail only the fields that need good ones. */
export class SignIn {
  // Verifying a JWT costs more than all the rest of a hot request.
  private readonly verified = new LRUCache<string, Viewer>({
    max: 200_000,
    maxSize: 128_000_000,
    sizeCalculation: (_viewer, authorization) => authorization.length,
  });
  private readonly adminDigest: Buffer;
  private readonly jwtKey: Promise<webcrypto.CryptoKey>;

  constructor(
    config: Config,
    private readonly clock: Clock,
  ) {
    this.adminDigest = digest(config.FLASHGATE_ADMIN_TOKEN);
    const secret = Buffer.from(config.FLASHGATE_JWT_SECRET);
    this.jwtKey = webcrypto.subtle.importKey('raw', secret, { name: 'HMAC', hash: 'SHA-256' }, false, [
      'verify',
    ]);
  }

  viewerOf(authorization: string | undefined): Viewer | Promise<Viewer> {
    if (!authorization) return ANONYMOUS;
    const viewer = this.verified.get(authorization);
    return viewer && !this.hasExpired(viewer) ? viewer : this.verify(authorization);
  }

  hasExpired(viewer: Viewer): boolean {
    return viewer.role === 'buyer' && viewer.expiresAtMs <= this.clock.nowMs();
  }

  private async verify(authorization: string): Promise<Viewer> {
    const token = /^Bearer +(.+)$/i.exec(authorization)?.[1];
    if (!token) return stranger('Authorization must have the form "Bearer <token>".');
    const isAdmin = timingSafeEqual(digest(token), this.adminDigest);
    const viewer: Viewer = isAdmin ? { role: 'admin' } : await this.verifyJwt(token);
    if (viewer.role !== 'public') this.verified.set(authorization, viewer);
    return viewer;
  }

  private async verifyJwt(token: string): Promise<Viewer> {
    try {
      const { payload } = await jwtVerify(token, await this.jwtKey, {
        algorithms: ['HS256'],
        requiredClaims: ['sub', 'exp'],
        currentDate: new Date(this.clock.nowMs()),
      });
      if (!isBuyerId(payload.sub))
        return stranger('The JWT\'s "sub" must be a string of 1 to 255 characters.');
      return { role: 'buyer', buyerId: payload.sub, expiresAtMs: (payload.exp as number) * 1000 };
    } catch (error) {
      if (!(error instanceof errors.JOSEError)) throw error;
      return stranger(`The token is neither the admin's nor a valid JWT: ${error.message}.`);
    }
  }
}
