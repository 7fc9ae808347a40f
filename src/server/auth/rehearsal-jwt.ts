import { createHmac } from 'node:crypto';
import { SignJWT } from 'jose';

/** The `kid` of the JWTs of a rehearsal's buyers, who do not exist in the shop's own sign-in. */
export const REHEARSAL_KEY_ID = 'flashgate-rehearsal';

/** Only someone who has the admin token can derive this key. */
export const rehearsalKeyOf = (adminToken: string): Uint8Array =>
  createHmac('sha256', adminToken).update(REHEARSAL_KEY_ID).digest();

export function signRehearsalJwt(adminToken: string, buyerId: string): Promise<string> {
  return new SignJWT()
    .setProtectedHeader({ alg: 'HS256', kid: REHEARSAL_KEY_ID })
    .setSubject(buyerId)
    .setExpirationTime('1h')
    .sign(rehearsalKeyOf(adminToken));
}
