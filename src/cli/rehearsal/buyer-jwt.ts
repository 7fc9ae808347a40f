import { SignJWT } from 'jose';

/** Does what a shop's sign-in does, for simulated buyers. */
export function signBuyerJwt(secret: string, buyerId: string): Promise<string> {
  return new SignJWT()
    .setProtectedHeader({ alg: 'HS256' })
    .setSubject(buyerId)
    .setExpirationTime('12h')
    .sign(Buffer.from(secret));
}
