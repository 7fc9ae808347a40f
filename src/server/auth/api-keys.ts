import { hash, randomBytes } from 'node:crypto';
import type { Admin } from '../../api/context.js';
import { badInput, notFound } from '../../api/errors.js';
import type { Scope } from '../../api/scopes.js';
import type { LiveSettings } from '../../infra/postgres/live-settings.js';
import type { ApiKey } from '../../infra/postgres/prisma/client.js';

const PREFIX = 'fgk_';
const MAX_KEYS = 1000;
const ADMIN: Admin = { role: 'admin', keyName: 'admin token' };

/** Keys are random and long, so a fast hash is enough. Comparing hashes also prevents timing attacks. */
const digestOf = (secret: string): string => hash('sha256', secret);

/** The admin token, and the named API keys, each of which is limited to some scopes. */
export class ApiKeys {
  private byDigest = new Map<string, Admin>();

  constructor(
    private readonly settings: LiveSettings,
    private readonly adminToken: string,
  ) {
    settings.follow(async () => {
      const keys = await settings.db.apiKey.findMany({ where: { revokedAt: null } });
      this.byDigest = new Map(
        keys.map(({ digest, name, scopes }) => [
          digest,
          { role: 'admin', keyName: name, scopes: scopes as Scope[] },
        ]),
      );
      this.byDigest.set(digestOf(adminToken), ADMIN);
    });
  }

  find(token: string): Admin | undefined {
    // Avoids hashing every buyer's JWT.
    return token.length === this.adminToken.length || token.startsWith(PREFIX)
      ? this.byDigest.get(digestOf(token))
      : undefined;
  }

  create(name: string, scopes: Scope[]): Promise<ApiKey & { secret: string }> {
    const secret = PREFIX + randomBytes(32).toString('base64url');
    return this.settings.change(async (tx) => {
      if (await tx.apiKey.count({ where: { name } }))
        throw badInput('name', 'is already the name of an active or revoked key');
      if ((await tx.apiKey.count()) >= MAX_KEYS)
        throw badInput('name', `would exceed the limit of ${MAX_KEYS} keys`);
      return {
        ...(await tx.apiKey.create({
          data: { name, scopes: [...new Set(scopes)], digest: digestOf(secret) },
        })),
        secret,
      };
    });
  }

  revoke(name: string): Promise<ApiKey> {
    return this.settings.change(async (tx) => {
      await tx.apiKey.updateMany({ where: { name, revokedAt: null }, data: { revokedAt: new Date() } });
      return (await tx.apiKey.findUnique({ where: { name } })) ?? Promise.reject(notFound('name', 'key'));
    });
  }

  list(): Promise<ApiKey[]> {
    return this.settings.db.apiKey.findMany({ orderBy: { name: 'asc' } });
  }
}
