import { Field, InputType, ObjectType } from 'type-graphql';
import { z } from 'zod';
import { filledText, isoCode, text } from '../../api/input.js';
import { isCountry } from '../../client/countries.js';

@ObjectType({
  description: 'Where to send an order. It is text that a buyer typed: escape it wherever it goes.',
})
@InputType('AddressInput', { description: 'Where to send an order. Each part has at most 200 characters.' })
export class Address {
  @Field(() => String, { description: 'Who receives it.' })
  name!: string;

  @Field(() => String, { description: 'Street and number.' })
  line1!: string;

  @Field(() => String, { nullable: true, description: 'Flat, building or district.' })
  line2?: string | null;

  @Field(() => String, { description: 'City or town.' })
  city!: string;

  @Field(() => String, { nullable: true, description: 'State, province or county.' })
  region?: string | null;

  @Field(() => String, { nullable: true, description: 'Where the country has them.' })
  postalCode?: string | null;

  @Field(() => String, {
    description: 'ISO 3166-1 alpha-2. It is read in any case, and returned in capitals.',
  })
  country!: string;

  @Field(() => String, { nullable: true, description: 'For the courier.' })
  phone?: string | null;
}

const ONE_LINE = [/^\P{Cc}*$/u, 'must not contain line breaks or control characters'] as const;
const required = filledText(200).regex(...ONE_LINE);
const optional = text(200)
  .regex(...ONE_LINE)
  .nullable()
  .default(null);

export const addressRule = z.object({
  name: required,
  line1: required,
  line2: optional,
  city: required,
  region: optional,
  postalCode: optional,
  country: isoCode(isCountry, 'must be an ISO 3166-1 code of two letters, such as CN or GB'),
  phone: optional,
});
