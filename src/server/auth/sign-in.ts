import { createHmac, hash } from 'node:crypto';
import { decodeProtectedHeader, errors, type JWTPayload, jwtVerify } from 'jose';
import { LRUCache } from 'lru-cache';
import { isEmptyClaim, isTrueClaim } from '../../api/claims.js';
import type { Admin, Buyer, Viewer } from '../../api/context.js';
import { newBuyerId } from '../../api/input.js';
import type { Config } from '../../infra/config.js';
import type { Stores } from '../../infra/stores.js';
import { warnSparingly } from '../../infra/telemetry/log.js';
import type { ApiKeys } from './api-keys.js';
import type { JwtKeys } from './jwt-keys.js';
import { REHEARSAL_KEY_ID, rehearsalKeyOf } from './rehearsal-jwt.js';

const ANONYMOUS: Viewer = { role: 'public' };
/** A cached JWT is verified again after this long, in case its signing key has been withdrawn. */
const REVERIFY_MS = 600_000;
/** How far the signer's clock may be from ours, for both `nbf` and `exp`. */
const CLOCK_SKEW_SECONDS = 30;

const anonymous = (problem: string): Viewer => ({ role: 'public', problem });
const tokenOf = (authorization: string): string | undefined =>
  /^Bearer /i.test(authorization) ? authorization.slice('Bearer '.length).trim() : undefined;

/** Cognito's access tokens and Clerk's session tokens have no `aud`, and name their app in another claim. */
const audiencesOf = ({ aud, client_id, azp }: JWTPayload): unknown[] => [aud ?? client_id ?? azp].flat();

/** Turns an Authorization value into a viewer. Bad credentials fail only the fields that need good ones. */
export class SignIn {
  // Verifying a JWT costs more than all the rest of a hot request.
  private readonly verified = new LRUCache<string, Buyer>({
    maxSize: 64_000_000,
    sizeCalculation: (_buyer, authorization) => Math.max(authorization.length, 425),
    ttl: REVERIFY_MS,
    ttlResolution: 1000,
    noDeleteOnStaleGet: true,
  });

  constructor(
    private readonly config: Config,
    private readonly stores: Pick<Stores, 'clock' | 'deploymentId'>,
    private readonly apiKeys: ApiKeys,
    private readonly jwtKeys: JwtKeys,
  ) {}

  /** Very cheap, so it can run before load shedding. */
  adminOf(authorization: string | undefined): Admin | undefined {
    const token = authorization && tokenOf(authorization);
    return token ? this.apiKeys.find(token) : undefined;
  }

  /** For callers who are not admins. Undefined if the JWT must be verified first. */
  knownVisitor(authorization: string | undefined): Viewer | undefined {
    if (!authorization) return ANONYMOUS;
    const buyer = this.verified.get(authorization);
    return buyer && !this.hasExpired(buyer) ? buyer : undefined;
  }

  wasValid(authorization: string): boolean {
    return this.verified.peek(authorization, { allowStale: true }) !== undefined;
  }

  hasExpired(viewer: Viewer): boolean {
    return viewer.role === 'buyer' && viewer.expiresAtMs <= this.stores.clock.nowMs();
  }

  /** Rejects with `Unavailable` if the keys that verify JWTs cannot be fetched. */
  async verify(authorization: string): Promise<Viewer> {
    const token = tokenOf(authorization);
    if (!token) return anonymous('Authorization must have the form "Bearer <token>".');
    try {
      const isRehearsing = decodeProtectedHeader(token).kid === REHEARSAL_KEY_ID;
      const claims = await this.claimsOf(token, isRehearsing);
      // Some signers write a numeric id as a number. A larger one has lost digits in JSON.
      const subject = newBuyerId.safeParse(
        Number.isSafeInteger(claims.sub) ? String(claims.sub) : claims.sub,
      );
      if (!subject.success) return anonymous(`The JWT's "sub" ${subject.error.issues[0]?.message}.`);
      const buyer: Buyer = {
        role: 'buyer',
        buyerId: isRehearsing ? `rehearsal-${hash('sha1', subject.data)}` : subject.data,
        personId: this.personOf(claims),
        isRehearsing,
        claims,
        expiresAtMs: (Math.ceil(claims.exp as number) + CLOCK_SKEW_SECONDS) * 1000,
      };
      this.verified.set(authorization, buyer);
      return buyer;
    } catch (error) {
      // jose throws a TypeError for a key of the wrong kind or size.
      if (!(error instanceof errors.JOSEError || error instanceof TypeError)) throw error;
      this.verified.delete(authorization);
      return anonymous(
        `The token is not the admin token, an active API key or a valid JWT: ${error.message}.`,
      );
    }
  }

  private async claimsOf(token: string, isRehearsing: boolean): Promise<JWTPayload> {
    const { config, jwtKeys } = this;
    const rules = {
      requiredClaims: ['sub', 'exp'],
      currentDate: new Date(this.stores.clock.nowMs()),
      clockTolerance: CLOCK_SKEW_SECONDS,
    };
    if (isRehearsing) {
      const key = rehearsalKeyOf(config.FLASHGATE_ADMIN_TOKEN);
      return (await jwtVerify(token, key, { ...rules, algorithms: ['HS256'] })).payload;
    }
    const { FLASHGATE_JWT_ISSUER: issuer, FLASHGATE_JWT_AUDIENCE: allowed } = config;
    const { payload } = await jwtVerify(token, jwtKeys.keyFor, {
      ...rules,
      algorithms: jwtKeys.algorithms,
      issuer,
    });
    if (allowed.length > 0 && !allowed.some((audience) => audiencesOf(payload).includes(audience)))
      throw new errors.JWTClaimValidationFailed(
        'its "aud" (or, without one, its "client_id" or "azp") is not in FLASHGATE_JWT_AUDIENCE',
        payload,
      );
    return payload;
  }

  /** A keyed digest, so that the claim is not stored, and no buyer's id can be made to equal it. */
  private personOf(claims: Record<string, unknown>): string | undefined {
    const name = this.config.FLASHGATE_JWT_PERSON_CLAIM;
    const value = name && claims[name];
    // `true` identifies nobody. If it were used as an id, all buyers would share one limit.
    if (isTrueClaim(value)) {
      warnSparingly('FLASHGATE_JWT_PERSON_CLAIM names a flag, so no limit per person applies', name);
      return undefined;
    }
    if (isEmptyClaim(value)) return undefined;
    const text = typeof value === 'object' ? JSON.stringify(value) : String(value);
    return `person-${createHmac('sha256', this.stores.deploymentId).update(text).digest('base64url').slice(0, 22)}`;
  }
}
