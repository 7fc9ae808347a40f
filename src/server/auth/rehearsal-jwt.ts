import { createHmac } from 'node:crypto';
import { SignJWT } from 'jose';

/** Names the key of a rehearsal's buyers, whom the shop's own sign-in knows nothing of. */
export const REHEARSAL_KEY_ID = 'flashgate-rehearsal';

/** Only the holder of the admin token can work it out. */
export const rehearsalKeyOf = (adminToken: string): Uint8Array =>
  createHmac('sha256', adminToken).update(REHEARSAL_KEY_ID).digest();

export function signRehearsalJwt(adminToken: string, buyerId: string): Promise<string> {
  return new SignJWT()
    .setProtectedHeader({ alg: 'HS256', kid: REHEARSAL_KEY_ID })
    .setSubject(buyerId)
    .setExpirationTime('1h')
    .sign(rehearsalKeyOf(adminToken));
}
