import type { JSX } from 'preact';
import { linkTo } from '../route.js';

export const BuyerLink = ({ id }: { id: string }): JSX.Element => <a href={linkTo('buyer', { id })}>{id}</a>;

export const OrderLink = ({ id }: { id: string }): JSX.Element => (
  <a class="code" href={linkTo('order', { id })}>
    {id.slice(0, 8)}
  </a>
);
